// Each pixel belongs to one class. The network scores every class, unless the loss gives them other targets.
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "base/log.h"
#include "base/wording.h"
#include "imagery/labels/label_noise.h"
#include "ml/losses/targets.h"
#include "ml/metrics/score_report.h"
#include "ml/tasks/task.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;
using config::Value;
using imagery::LabelCode;
using imagery::LabelEncoding;

const Option<std::string> kClassName(config::text(), {.key = "name"});
const Option<uint32_t> kClassColor(config::color(), {.key = "color"});
const Option<uint32_t> kClassLabelColor(config::color(), {.key = "label_color"});
const Option<double> kClassWeight(config::number(config::kNotNegative), {.key = "weight"});

imagery::ClassDeclaration read_class(const config::Member& member) {
  static const config::Schema schema{&kClassName, &kClassColor, &kClassLabelColor, &kClassWeight};
  const Value key = Value::unquoted(member.key, member.value.location());
  if (key.kind() != Value::Kind::integer) {
    throw config::Mismatch{key, "write the value first, as in {1: forest}", "a class's value in the labels"};
  }
  if (member.value.is_scalar()) return {.value = key.integer(), .name = member.value.text()};
  const Config fields = config::read_arguments({"class " + member.key, member.value, key.location()}, schema);
  return {key.integer(), fields.find(kClassName).value_or(""), fields.find(kClassColor), fields.find(kClassLabelColor),
          fields.find(kClassWeight)};
}

std::vector<imagery::ClassDeclaration> read_classes(const Value& value) {
  std::vector<imagery::ClassDeclaration> classes;
  if (value.is_scalar()) {
    const int64_t count = config::integer(1, 10'000).part(value);
    for (int64_t index = 0; index < count; ++index) classes.push_back({.value = index});
  }
  for (const config::Member& member : value.members()) classes.push_back(read_class(member));
  for (const Value& item : value.items()) {
    if (!item.is_map()) classes.push_back(read_class({item.text(), Value().locate(item.location())}));
    for (const config::Member& member : item.members()) classes.push_back(read_class(member));
  }
  if (classes.empty()) throw config::Mismatch{value, "leave the key out to find the classes from the labels"};
  return classes;
}

using Counts = std::map<LabelCode, int64_t>;

// More distinct values than this are an image or a blurred mask, far more often than they are classes.
constexpr size_t kMostFoundClasses = 128;
// Keeps the lists of stray codes bounded, whatever the files hold.
constexpr size_t kMostStrayCodes = 1000;

std::string first_of(std::vector<std::string> words, size_t most) {
  const bool has_more = words.size() > most;
  words.resize(std::min(words.size(), most));
  return join(words) + (has_more ? " and others" : "");
}

// Decides which label codes are classes, which unlabelled and which mistakes. With no declared classes, every code that
// is not ignored, negative or a customary "no label" becomes one.
class ClassCensus final : public Census, LabelReading {
 public:
  explicit ClassCensus(const LabelReading& reading) : LabelReading(reading) {}

  void add(const imagery::Labels&, std::span<LabelCode> codes, std::span<uint8_t> counted, int64_t columns) override {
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
    if (declared.empty() && names.empty() && labelled_.size() >= kFewestNoisyCodes) tally_.add(codes, columns);
  }

  void end_scene(const imagery::Labels& labels) override {
    const char* kind = encoding == LabelEncoding::color ? "colours" : "values";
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
    if (unknown_.empty() || settings.unknown == imagery::UnknownLabels::ignore) return;
    const bool are_names = names.contains(unknown_.begin()->first);
    std::vector<std::string> known;
    for (const imagery::MapClass& entry : with_label_values(declared)) {
      known.push_back(are_names                          ? entry.name
                      : encoding == LabelEncoding::color ? format_code(entry.label_color.value_or(entry.color))
                                                         : std::to_string(entry.value));
    }
    // The next scene starts afresh, for a caller that goes on.
    const Counts unknown = std::exchange(unknown_, {});
    throw Error(
        fmt::format("the labels '{}' hold {}, but the classes' {} are {}",
                    labels.path_holding(unknown.begin()->first).string(), format_counts(unknown),
                    are_names ? "names" : kind, join(known)),
        "if that is a class, train with it in dataset.classes; if it means unlabelled, list it in labels.ignore, "
        "or set labels.unknown: ignore");
  }

  LabelFindings finish() override {
    LabelFindings found{.task = classes_task(), .counted_too_many = drop_ignore_codes()};
    found.classes = classes();
    found.class_pixels.resize(found.classes.size());
    const imagery::ClassLookup lookup(found.classes, encoding, {});
    for (const auto& [code, pixels] : labelled_) found.class_pixels[lookup(code)] = pixels;
    report();
    return found;
  }

  void check_learnable(const LabelFindings& found) const override {
    const imagery::ClassTable& table = found.classes;
    const int64_t size = std::ssize(table);
    if (size < 2) {
      throw Error(fmt::format("the labels have only one class ({}), and a map needs two", table[0].name),
                  "label some background too; if it is the labels' nodata value, set labels.nodata_value: none or "
                  "declare it in dataset.classes; if it is the ground between features, set labels.background: 0");
    }
    for (int64_t index = 0; index < size; ++index) {
      if (found.class_pixels[index] > 0) continue;
      log::warning(fmt::format("no training pixel is labelled '{}', so the model cannot learn it", table[index].name));
    }
    // Whole numbers, such as heights in metres, read as classes too.
    constexpr int64_t kFewestMeasures = 20;
    if (!may_be_measures || size < kFewestMeasures || table[0].label_color) return;
    if (table.back().value - table[0].value > 2 * size) return;
    log::note(fmt::format(
        "The labels' {} values are taken as classes; if they measure something, add --quantity NAME [dataset.quantity]",
        size));
  }

 private:
  enum class Kind { labelled, customary, unlabelled };

  Kind count(LabelCode code, int64_t pixels) {
    if (const auto known = labelled_.find(code); known != labelled_.end()) {
      known->second += pixels;
      return Kind::labelled;
    }
    if (code == imagery::kNoCode || std::ranges::count(settings.ignore, code) > 0) return Kind::unlabelled;
    if (declared.empty() ? code < 0 : lookup_(code) == imagery::kNoClass) {
      const bool is_customary =
          customary_.contains(code) ||
          (code > 0 && !unknown_.contains(code) && settings.unknown == imagery::UnknownLabels::error &&
           imagery::is_ignore_code(code, label_codes_of(declared, encoding), encoding));
      Counts& strays = is_customary ? customary_ : code < 0 ? negative_ : unknown_;
      if (strays.size() < kMostStrayCodes || strays.contains(code)) strays[code] += pixels;
      return is_customary ? Kind::customary : Kind::unlabelled;
    }
    too_many_ = too_many_ || (declared.empty() && labelled_.size() == kMostFoundClasses);
    if (!too_many_) labelled_[code] = pixels;
    return too_many_ ? Kind::unlabelled : Kind::labelled;
  }

  // Takes the customary "no label" codes out of the classes, which only the whole set can tell. False if there are
  // none.
  bool drop_ignore_codes() {
    if (!declared.empty()) return false;
    std::vector<LabelCode> codes;
    for (const auto& [code, pixels] : labelled_) codes.push_back(code);
    for (const LabelCode code : codes) {
      const bool has_name = names.contains(code) && names.at(code) != fmt::format("class {}", code);
      if (!has_name && imagery::is_ignore_code(code, codes, encoding)) customary_.insert(labelled_.extract(code));
    }
    return !customary_.empty();
  }

  imagery::ClassTable classes() const {
    imagery::ClassTable table = declared;
    if (table.empty()) {
      std::vector<imagery::ClassDeclaration> found;
      for (const auto& [code, pixels] : labelled_) {
        if (encoding == LabelEncoding::color) {
          found.push_back({.value = std::ssize(found) + 1, .name = format_code(code), .color = code});
        } else {
          found.push_back({.value = code, .name = names.contains(code) ? names.at(code) : ""});
        }
      }
      table = imagery::make_class_table(std::move(found));
    }
    for (imagery::MapClass& entry : table) {
      entry.label_color =
          encoding == LabelEncoding::color ? std::optional(entry.label_color.value_or(entry.color)) : std::nullopt;
    }
    return table;
  }

  // Tells the user of codes that were taken as unlabelled without being listed so. Throws if that leaves only 0.
  void report() const {
    // A mask of 0 and 255 for the classes 0 and 1.
    if (!customary_.empty() && declared.size() == 2 && labelled_.size() == 1 && labelled_.contains(0)) {
      throw Error(fmt::format("the labels hold only 0 and {}, which is none of the classes", format_counts(customary_)),
                  "if it stands for a class, give that class this value, or map it with labels.preprocess; if it means "
                  "unlabelled, list it in labels.ignore");
    }
    std::vector<std::string> unseen;
    for (const auto& [code, name] : names) {
      if (declared.empty() && !labelled_.contains(code) && !customary_.contains(code))
        unseen.push_back(format_code(code));
    }
    if (!unseen.empty()) {
      log::note(fmt::format("Left out of the classes, as they label no pixel that counts: {} [dataset.classes]",
                            printable(first_of(unseen, 10))));
    }
    const auto note = [&](const Counts& counts, const char* labels, const char* key) {
      if (!counts.empty())
        log::note(fmt::format("{} are taken as unlabelled: {} [{}]", labels, format_counts(counts), key));
    };
    note(customary_, "Labels that by custom mean \"ignore\"", "dataset.classes");
    note(negative_, "Undeclared negative labels", "dataset.classes");
    note(unknown_, "Undeclared labels", "labels.unknown");
  }

  std::string format_code(LabelCode code) const {
    if (names.contains(code)) return "'" + names.at(code) + "'";
    return encoding == LabelEncoding::color ? imagery::format_color(static_cast<imagery::Color>(code))
                                            : std::to_string(code);
  }

  std::string format_counts(const Counts& counts) const {
    std::vector<std::pair<LabelCode, int64_t>> sorted(counts.begin(), counts.end());
    std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
    std::vector<std::string> parts;
    for (const auto& [code, pixels] : sorted)
      parts.push_back(fmt::format("{} ({})", format_code(code), count_of(pixels, "pixel")));
    return first_of(parts, 4);
  }

  imagery::ClassLookup lookup_{declared, encoding, settings.ignore};
  Counts labelled_;
  Counts customary_;
  Counts negative_;
  Counts unknown_;
  imagery::CodeTally tally_{encoding, {}};
  size_t codes_checked_ = 0;
  bool too_many_ = false;
};

class Classes final : public Task {
 public:
  Classes()
      : Task({.name = "classes",
              .noun = "classes",
              .option = &option::kClasses,
              .has_classes = true,
              .scores = {{"accuracy", "accuracy", true}, {"mean_iou", "mean IoU", true}},
              .misfit = "its network's outputs are not its classes"}) {}

  TaskPtr chosen(const Config&, const EarlierModel*) const override { return shared_from_this(); }
  std::unique_ptr<Census> census(const LabelReading& reading) const override {
    return std::make_unique<ClassCensus>(reading);
  }
  int64_t outputs(int64_t, int64_t classes) const override { return classes; }

  Value default_loss(bool is_planned) const override {
    return is_planned ? Value::list({"cross_entropy", "soft_dice"}) : Value();
  }

  TargetRows accept(const Candidate& candidate) const override {
    const int64_t channels = candidate.shape.output_channels;
    const std::optional<TargetRows> rows = target_rows(candidate.loss, candidate.classes, channels);
    if (!rows) {
      throw candidate.network.layers.back().location.error(
          fmt::format("the network gives {} for each pixel, but there are {}", count_of(channels, "value"),
                      count_of(std::ssize(candidate.classes), "class", "classes")),
          candidate.is_resumed
              ? "to change a model's classes, start from it with --init"
              : "give its last convolution 'filters: num_classes'; or use a Mapped loss, or --autoencoder");
    }
    if (std::ranges::all_of(candidate.classes, [](const imagery::MapClass& each) { return each.weight == 0; }))
      throw candidate.config.error(option::kClasses, "every class has weight 0", "give some a weight");
    return *rows;
  }

  Figures figures(const Evaluation& evaluation) const override {
    const Scores all = compute_scores(evaluation.confusion);
    if (!all.accuracy) return {};
    const std::vector<int> scarce = scarce_classes(all, evaluation.evidence);
    Figures found = {{"accuracy", *all.accuracy}};
    if (const std::optional<double> mean = mean_iou_without(all, scarce))
      found[scarce.empty() ? "mean_iou" : kPartialMeanIou] = *mean;
    return found;
  }

  std::string aim(int64_t classes) const override { return "to map " + count_of(classes, "class", "classes"); }

  Value score_fields(const Evaluation& evaluation, const imagery::ClassTable& classes) const override {
    return fields_of(evaluation.confusion, classes, evaluation.evidence);
  }

  std::string score_text(const Evaluation& evaluation, const imagery::ClassTable& classes) const override {
    constexpr size_t kMostClassesInMatrix = 10;  // a wider one would not fit a terminal
    const bool shows_matrix = classes.size() <= kMostClassesInMatrix;
    return (shows_matrix ? confusion_table(evaluation.confusion, classes) + "\n" : "") +
           score_table(evaluation.confusion, classes, evaluation.evidence);
  }
};

}  // namespace

const Option<std::vector<imagery::ClassDeclaration>> option::kClasses(
    {{"a count, a list of values, or a map from value to a name or to {name, color, label_color, weight}"},
     read_classes},
    {.key = "dataset.classes", .help = "The classes. Found from the labels when unset."});

TaskPtr classes_task() {
  static const TaskPtr task = std::make_shared<Classes>();
  return task;
}

Value classes_as_config(const imagery::ClassTable& classes) {
  Value list = Value::list();
  for (const imagery::MapClass& each : classes) {
    Value fields;
    fields[kClassName.key] = each.name;
    fields[kClassColor.key] = imagery::format_color(each.color);
    if (each.label_color) fields[kClassLabelColor.key] = imagery::format_color(*each.label_color);
    fields[kClassWeight.key] = each.weight;
    list.items().push_back(Value::map({{std::to_string(each.value), fields}}));
  }
  return list;
}

}  // namespace delta::ml
