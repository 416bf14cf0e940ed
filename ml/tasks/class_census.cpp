#include "ml/tasks/class_census.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/labels/label_noise.h"

namespace delta::ml {
namespace {

using imagery::LabelCode;
using imagery::LabelEncoding;

// Keeps the lists of stray codes bounded, whatever the files hold.
constexpr size_t kMostStrayCodes = 1000;

void count_stray(std::map<LabelCode, int64_t>& counts, LabelCode code, int64_t pixels) {
  if (counts.size() < kMostStrayCodes || counts.contains(code)) counts[code] += pixels;
}

}  // namespace

LabelCensus::LabelCensus(imagery::ClassTable declared, LabelEncoding encoding, imagery::LabelSettings settings,
                         imagery::LabelNames names)
    : declared_(std::move(declared)),
      encoding_(encoding),
      settings_(std::move(settings)),
      names_(std::move(names)),
      lookup_(declared_, encoding_, settings_.ignore),
      tally_(encoding_, {}) {}

void LabelCensus::add(std::span<LabelCode> codes, std::span<uint8_t> counted, int64_t columns) {
  for (size_t start = 0, end = 0; start < codes.size(); start = end) {
    const LabelCode code = codes[start];
    int64_t pixels = 0;
    for (; end < codes.size() && codes[end] == code; ++end) pixels += counted[end];
    const Kind kind = pixels > 0 ? count(code, pixels) : Kind::unlabelled;
    if (kind == Kind::labelled && pixels == static_cast<int64_t>(end - start)) continue;
    // A customary code stays in the fingerprint, which is then the same whether the classes are declared or found.
    for (size_t pixel = start; pixel < end; ++pixel) {
      if (counted[pixel] == 0 || kind == Kind::unlabelled) codes[pixel] = imagery::kNoCode;
      if (kind != Kind::labelled) counted[pixel] = 0;
    }
  }
  constexpr size_t kFewestNoisyCodes = 5;
  if (declared_.empty() && names_.empty() && labelled_.size() >= kFewestNoisyCodes) tally_.add(codes, columns);
}

LabelCensus::Kind LabelCensus::count(LabelCode code, int64_t pixels) {
  if (const auto known = labelled_.find(code); known != labelled_.end()) {
    known->second += pixels;
    return Kind::labelled;
  }
  if (code == imagery::kNoCode || std::ranges::count(settings_.ignore, code) > 0) return Kind::unlabelled;
  if (declared_.empty() ? code < 0 : lookup_(code) == imagery::kNoClass) {
    const bool is_customary =
        customary_.contains(code) ||
        (code > 0 && !unknown_.contains(code) && settings_.unknown == imagery::UnknownLabels::error &&
         imagery::is_ignore_code(code, label_codes_of(declared_, encoding_), encoding_));
    count_stray(is_customary ? customary_ : code < 0 ? negative_ : unknown_, code, pixels);
    return is_customary ? Kind::customary : Kind::unlabelled;
  }
  too_many_ = too_many_ || (declared_.empty() && labelled_.size() == kMostFoundClasses);
  if (!too_many_) labelled_[code] = pixels;
  return too_many_ ? Kind::unlabelled : Kind::labelled;
}

bool LabelCensus::drop_ignore_codes() {
  if (!declared_.empty()) return false;
  std::vector<LabelCode> codes;
  for (const auto& [code, pixels] : labelled_) codes.push_back(code);
  for (const LabelCode code : codes) {
    const bool has_name = names_.contains(code) && names_.at(code) != fmt::format("class {}", code);
    if (!has_name && imagery::is_ignore_code(code, codes, encoding_)) customary_.insert(labelled_.extract(code));
  }
  return !customary_.empty();
}

void LabelCensus::end_scene(const imagery::Labels& labels) {
  const char* kind = encoding_ == LabelEncoding::color ? "colours" : "values";
  // The sample that is read when the labels are opened may have missed a noisy file.
  if (!too_many_ && labelled_.size() > std::exchange(codes_checked_, labelled_.size()) && tally_.is_noisy(false))
    throw imagery::noisy_labels(labels.path());
  if (too_many_) {
    throw Error(fmt::format("with '{}', the labels hold more than {} different {}", labels.path().string(),
                            kMostFoundClasses, kind),
                "if they hold a quantity, such as height, train with --quantity NAME (dataset.quantity); else "
                "check that these are labels and were not blurred by resampling or JPEG; declare the real classes in "
                "dataset.classes, and set labels.unknown: ignore for the rest");
  }
  if (unknown_.empty() || settings_.unknown == imagery::UnknownLabels::ignore) return;
  const bool are_names = names_.contains(unknown_.begin()->first);
  std::vector<std::string> classes;
  for (const imagery::MapClass& entry : with_label_values(declared_)) {
    classes.push_back(are_names                           ? entry.name
                      : encoding_ == LabelEncoding::color ? format_code(entry.label_color.value_or(entry.color))
                                                          : std::to_string(entry.value));
  }
  // The next scene starts afresh, for a caller that goes on.
  const Counts unknown = std::exchange(unknown_, {});
  throw Error(fmt::format("the labels '{}' hold {}, but the classes' {} are {}",
                          labels.path_holding(unknown.begin()->first).string(), format_counts(unknown),
                          are_names ? "names" : kind, join(classes)),
              "if that is a class, train with it in dataset.classes; if it means unlabelled, list it in labels.ignore, "
              "or set labels.unknown: ignore");
}

imagery::ClassTable LabelCensus::classes() const {
  imagery::ClassTable classes = declared_;
  if (classes.empty()) {
    std::vector<imagery::ClassDeclaration> found;
    for (const auto& [code, pixels] : labelled_) {
      if (encoding_ == LabelEncoding::color) {
        found.push_back({.value = std::ssize(found) + 1, .name = format_code(code), .color = code});
      } else {
        found.push_back({.value = code, .name = names_.contains(code) ? names_.at(code) : ""});
      }
    }
    classes = imagery::make_class_table(std::move(found));
  }
  for (imagery::MapClass& entry : classes) {
    entry.label_color =
        encoding_ == LabelEncoding::color ? std::optional(entry.label_color.value_or(entry.color)) : std::nullopt;
  }
  return classes;
}

std::vector<int64_t> LabelCensus::class_pixels() const {
  const imagery::ClassTable table = classes();
  const imagery::ClassLookup lookup(table, encoding_, {});
  std::vector<int64_t> pixels(table.size());
  for (const auto& [code, count] : labelled_) pixels[lookup(code)] = count;
  return pixels;
}

void LabelCensus::report() const {
  // A mask of 0 and 255 for the classes 0 and 1.
  if (!customary_.empty() && declared_.size() == 2 && labelled_.size() == 1 && labelled_.contains(0)) {
    throw Error(fmt::format("the labels hold only 0 and {}, which is none of the classes", format_counts(customary_)),
                "if it stands for a class, give that class this value, or map it with labels.preprocess; if it means "
                "unlabelled, list it in labels.ignore");
  }
  std::vector<std::string> unseen;
  for (const auto& [code, name] : names_) {
    if (declared_.empty() && !labelled_.contains(code) && !customary_.contains(code))
      unseen.push_back(format_code(code));
  }
  if (!unseen.empty()) {
    constexpr size_t kMostShown = 10;
    const bool has_more = unseen.size() > kMostShown;
    unseen.resize(std::min(unseen.size(), kMostShown));
    log::note(fmt::format("Left out of the classes, as they label no pixel that counts: {}{} [dataset.classes]",
                          printable(join(unseen)), has_more ? " and others" : ""));
  }
  if (!customary_.empty()) {
    log::note(fmt::format("Labels that by custom mean \"ignore\" are taken as unlabelled: {} [dataset.classes]",
                          format_counts(customary_)));
  }
  if (!negative_.empty()) {
    log::note(fmt::format("Undeclared negative labels are taken as unlabelled: {} [dataset.classes]",
                          format_counts(negative_)));
  }
  if (!unknown_.empty()) {
    log::note(fmt::format("Undeclared labels are taken as unlabelled: {} [labels.unknown]", format_counts(unknown_)));
  }
}

std::string LabelCensus::format_code(LabelCode code) const {
  if (names_.contains(code)) return "'" + names_.at(code) + "'";
  return encoding_ == LabelEncoding::color ? imagery::format_color(static_cast<imagery::Color>(code))
                                           : std::to_string(code);
}

std::string LabelCensus::format_counts(const Counts& counts) const {
  constexpr size_t kMostShown = 4;
  std::vector<std::pair<LabelCode, int64_t>> sorted(counts.begin(), counts.end());
  std::stable_sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  std::vector<std::string> parts;
  for (size_t index = 0; index < std::min(sorted.size(), kMostShown); ++index) {
    parts.push_back(fmt::format("{} ({})", format_code(sorted[index].first), count_of(sorted[index].second, "pixel")));
  }
  return join(parts) + (sorted.size() > kMostShown ? " and others" : "");
}

}  // namespace delta::ml
