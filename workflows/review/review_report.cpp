// A review's summary, for people and for programs.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/url_secrets.h"
#include "base/wording.h"
#include "ml/options/review_options.h"
#include "workflows/review/review.h"

namespace delta::ml {
namespace {

using config::Value;

constexpr size_t kSuspectsShown = 5;

Value label_value(const Review& review, double label) {
  if (!review.classes.empty()) return review.classes[static_cast<size_t>(label)].name;
  return std::isnan(label) ? Value() : Value(label);
}

std::string count_kinds(const Suspects& suspects) {
  std::vector<std::string> counts;
  const auto add = [&](Suspect::Kind kind, const char* noun, const char* plural) {
    const int64_t count = std::ranges::count(suspects.list, kind, &Suspect::kind);
    if (count > 0) counts.push_back(count_of(count, noun, plural));
  };
  add(Suspect::Kind::feature, "disputed feature", "");
  add(Suspect::Kind::patch, "disputed patch", "disputed patches");
  add(Suspect::Kind::undrawn, "object that seems undrawn", "objects that seem undrawn");
  return counts.empty() ? "none" : join(counts);
}

std::string suspects_text(const Review& review, const Suspects& suspects) {
  std::string text = fmt::format("{}: {}\n", kSuspectLayer, count_kinds(suspects));
  TableRows rows = {{"  what", "labelled", "suggested", "score"}};
  for (const Suspect& each : std::span(suspects.list).first(std::min(kSuspectsShown, suspects.list.size()))) {
    const std::string what =
        each.id ? fmt::format("feature {} of {}", *each.id, each.file.filename().string())
                : fmt::format("{} in {}", count_of(each.pixels, "pixel"), each.image.filename().string());
    rows.push_back({"  " + printable(what), label_text(review, each.labelled), label_text(review, each.suggested),
                    fmt::format("{:.2f}", each.score)});
  }
  if (rows.size() > 1) text += lay_out_table(rows, 3);
  text += suspects.features > 0 ? fmt::format("  Judged: {} of {}", format_count(suspects.judged_features),
                                              count_of(suspects.features, "feature"))
                                : fmt::format("  Judged: {} of {}", format_count(suspects.judged_pixels),
                                              count_of(review.labelled_pixels, "labelled pixel"));
  text += fmt::format(", by {} that did not see them\n", count_of(review.models, "model"));
  if (!suspects.unjudged_classes.empty())
    text += fmt::format("  Not judged, for want of a second example: {}\n", printable(join(suspects.unjudged_classes)));
  if (suspects.unlisted_patches > 0)
    text += fmt::format("  Not listed: {} less urgent patches\n", format_count(suspects.unlisted_patches));
  return text;
}

Value suspects_fields(const Review& review, const Suspects& suspects) {
  Value list = Value::list();
  for (const Suspect& each : suspects.list) {
    list.items().push_back(Value::map({{"rank", std::ssize(list.items()) + 1},
                                       {"score", each.score},
                                       {"kind", to_string(each.kind)},
                                       {review.classes.empty() ? "value" : "class", label_value(review, each.labelled)},
                                       {"suggested", label_value(review, each.suggested)},
                                       {"reason", each.reason},
                                       {"feature_id", each.id ? Value(*each.id) : Value()},
                                       {"file", without_url_secrets(each.file.string())},
                                       {"image", without_url_secrets(each.image.string())},
                                       {"pixels", each.pixels}}));
  }
  return list;
}

}  // namespace

std::string label_text(const Review& review, double label) {
  if (!review.classes.empty()) return printable(review.classes[static_cast<size_t>(label)].name);
  return std::isnan(label) ? "-" : fmt::format("{:.4g}", label);
}

std::string review_text(const Review& review) {
  return (review.suspects ? suspects_text(review, *review.suspects) + "\n" : "") +
         (review.places ? as_text(*review.places) + "\n" : "") + fmt::format("Review: {}\n", review.output.string());
}

Value review_fields(const Review& review) {
  Value fields = Value::map({{"output", review.output.string()},
                             {"models", review.models},
                             {"steps", config::list_of(review.steps)},
                             {"labelled_pixels", review.labelled_pixels}});
  if (const std::optional<Suspects>& suspects = review.suspects) {
    fields["judged_pixels"] = suspects->judged_pixels;
    fields["features"] = suspects->features;
    fields["judged_features"] = suspects->judged_features;
    fields["unjudged_classes"] = config::list_of(suspects->unjudged_classes);
    fields["unlisted_patches"] = suspects->unlisted_patches;
    fields["undrawn_shares"] = Value::map();
    for (const DrawnLook& look : suspects->looks)
      fields["undrawn_shares"][review.classes[look.label].name] = look.undrawn_share;
    fields[kSuspectLayer] = suspects_fields(review, *suspects);
  }
  if (review.places) fields[kNextLayer] = as_json(*review.places);
  return fields;
}

}  // namespace delta::ml
