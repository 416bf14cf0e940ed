// A sample's design and a map's assessment, as tables and as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/wording.h"
#include "workflows/assessment/assessment.h"

namespace delta::ml {
namespace {

using config::Value;

constexpr double kHectare = 1e4;

// With more decimals for a small map, such as a drone's.
std::string hectares(const Strata& strata, double square_metres) {
  const double total = std::reduce(strata.areas.begin(), strata.areas.end()) / kHectare;
  const int decimals = std::clamp(3 - static_cast<int>(std::floor(std::log10(total))), 2, 8);
  return fmt::format("{:.{}f}", square_metres / kHectare, decimals);
}

std::string as_text(const std::optional<Estimate>& share) {
  return share ? fmt::format("{:.3f} +- {:.3f}", share->value, share->margin) : "";
}

Value as_json(const std::optional<Estimate>& estimate) {
  return estimate ? Value::map({{"estimate", estimate->value}, {"margin", estimate->margin}}) : Value();
}

std::vector<std::string> row_of(const Strata& strata, size_t index) {
  return {printable(strata.names[index]), std::to_string(strata.values[index]), hectares(strata, strata.areas[index])};
}

Value fields_of(const Strata& strata, size_t index) {
  return Value::map(
      {{"value", strata.values[index]}, {"name", strata.names[index]}, {"mapped_area_m2", strata.areas[index]}});
}

}  // namespace

std::string sample_table(const SampleDesign& design) {
  const auto& [strata, points] = design;
  TableRows rows = {{"class", "value", "mapped, ha", "points"}};
  for (size_t index = 0; index < points.size(); ++index)
    rows.emplace_back(row_of(strata, index)).push_back(format_count(points[index]));
  return lay_out_table(rows);
}

Value sample_as_json(const SampleDesign& design) {
  const auto& [strata, points] = design;
  Value classes = Value::list();
  for (size_t index = 0; index < points.size(); ++index)
    classes.items().emplace_back(fields_of(strata, index))["points"] = points[index];
  return Value::map({{"classes", classes}});
}

std::string assessment_tables(const Assessment& assessment) {
  TableRows scores = {{"class", "value", "mapped, ha", "estimated, ha", "user's accuracy", "producer's accuracy"}};
  TableRows counts = {{"points: on the map \\ truly"}};
  for (size_t index = 0; index < assessment.counts.size(); ++index) {
    const ClassEstimates& each = assessment.estimates.classes[index];
    std::vector<std::string>& row = scores.emplace_back(row_of(assessment.strata, index));
    row.insert(row.end(),
               {hectares(assessment.strata, each.area.value) + " +- " + hectares(assessment.strata, each.area.margin),
                as_text(each.users_accuracy), as_text(each.producers_accuracy)});
    counts[0].push_back(row[0]);
    counts.push_back({row[0]});
    for (const int64_t count : assessment.counts[index]) counts.back().push_back(format_count(count));
  }
  return fmt::format("{}accuracy {}; all intervals are of 95%\n\n{}", lay_out_table(scores),
                     as_text(assessment.estimates.accuracy), lay_out_table(counts));
}

Value assessment_as_json(const Assessment& assessment) {
  Value classes = Value::list();
  for (size_t index = 0; index < assessment.counts.size(); ++index) {
    const ClassEstimates& each = assessment.estimates.classes[index];
    Value& fields = classes.items().emplace_back(fields_of(assessment.strata, index));
    fields["area_m2"] = as_json(each.area);
    fields["users_accuracy"] = as_json(each.users_accuracy);
    fields["producers_accuracy"] = as_json(each.producers_accuracy);
    fields["points_by_true_class"] = config::list_of(assessment.counts[index]);
  }
  return Value::map({{"accuracy", as_json(assessment.estimates.accuracy)}, {"classes", classes}});
}

}  // namespace delta::ml
