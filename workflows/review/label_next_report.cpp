// The places to label next, as a layer, as text and as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/url_secrets.h"
#include "base/wording.h"
#include "ml/options/review_options.h"
#include "workflows/review/label_next.h"

namespace delta::ml {
namespace {

using imagery::FieldType;
using imagery::FieldValue;

// In the order of NextPlace::Kind. The colours are cool, and those of suspect_labels warm.
std::vector<imagery::Category> place_categories() {
  return {{"unsure", "the model is unsure", 0x56b4e9},
          {"new_ground", "new ground", 0x33ff66},
          {"rare_class", "a rare class", 0x0072b2},
          {"variety", "for variety", 0xffffff}};
}

std::vector<imagery::Field> place_fields() {
  return {{"rank", FieldType::integer},
          {"score", FieldType::real},
          {"kind"},
          {"reason"},
          {"expected"},
          {"unsure", FieldType::real},
          {"unfamiliar", FieldType::real},
          {"image"},
          {"row", FieldType::integer64},
          {"column", FieldType::integer64},
          {"rows", FieldType::integer},
          {"columns", FieldType::integer}};
}

// One for each of those fields.
std::vector<FieldValue> place_values(const NextPlaces& places, int64_t rank) {
  const NextPlace& place = places.list[rank - 1];
  const auto rounded = [](double share) {
    return std::isnan(share) ? FieldValue() : FieldValue(std::round(share * 1000) / 1000);
  };
  return {rank,
          rounded(place.score),
          place_categories()[static_cast<size_t>(place.kind)].value,
          place.reason,
          place.expected.empty() ? FieldValue() : FieldValue(place.expected),
          rounded(place.unsure),
          rounded(place.unfamiliar),
          without_url_secrets(place.image.string()),
          place.window.row,
          place.window.column,
          place.window.rows,
          place.window.columns};
}

struct FieldToJson {
  config::Value operator()(std::monostate /*null*/) const { return {}; }
  config::Value operator()(const auto& value) const { return config::Value(value); }
};

}  // namespace

void write_label_next(imagery::FeatureWriter& file, const NextPlaces& places) {
  const size_t layer = file.add_layer({.name = kNextLayer,
                                       .crs = places.crs,
                                       .fields = place_fields(),
                                       .style = {.field = "kind", .categories = place_categories(), .is_filled = false},
                                       .is_multipart = false});
  for (int64_t rank = 1; rank <= std::ssize(places.list); ++rank)
    file.add(layer, places.list[rank - 1].geometry, place_values(places, rank));
}

std::string as_text(const NextPlaces& places) {
  constexpr size_t kPlacesShown = 5;
  const std::string advice = places.advice.empty() ? "" : fmt::format("  {}\n", places.advice);
  if (places.list.empty()) return fmt::format("{}: none\n{}", kNextLayer, advice);
  TableRows rows = {{"  where", "why", "score"}};
  for (const NextPlace& place : std::span(places.list).first(std::min(kPlacesShown, places.list.size()))) {
    rows.push_back({fmt::format("  column {}, row {} of {}", place.window.column, place.window.row,
                                printable(without_url_secrets(place.image.filename().string()))),
                    printable(place.reason.substr(0, place.reason.rfind(';'))), fmt::format("{:.2f}", place.score)});
  }
  return fmt::format("{}: {} of {} pixels a side, from {}{} without labels\n{}{}", kNextLayer,
                     count_of(std::ssize(places.list), "square"), places.side, places.is_sampled ? "a sample of " : "",
                     format_count(places.candidates), lay_out_table(rows, 2), advice);
}

config::Value as_json(const NextPlaces& places) {
  const std::vector<imagery::Field> fields = place_fields();
  config::Value list = config::Value::list();
  for (int64_t rank = 1; rank <= std::ssize(places.list); ++rank) {
    const std::vector<FieldValue> values = place_values(places, rank);
    config::Value& place = list.items().emplace_back(config::Value::map());
    for (size_t index = 0; index < fields.size(); ++index)
      place[fields[index].name] = std::visit(FieldToJson(), values[index]);
  }
  return list;
}

}  // namespace delta::ml
