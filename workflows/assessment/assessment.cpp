#include "workflows/assessment/assessment.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "base/collect.h"
#include "base/error.h"
#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "delta/tensor/random.h"
#include "imagery/grids/ground_areas.h"
#include "imagery/labels/label_noise.h"
#include "imagery/vectors/field_values.h"
#include "ml/data/shuffle.h"

namespace delta::ml {
namespace {

using imagery::ReferencePoint;

constexpr size_t kMostClasses = 256;

size_t index_of(const Strata& strata, int64_t value) {
  return std::ranges::find(strata.values, value) - strata.values.begin();
}

Error too_many_classes() {
  return Error(fmt::format("there are over {} classes", kMostClasses), "check the map and the labels' field (--field)");
}

// Past the last if there is none.
size_t index_of_name(const Strata& strata, const std::string& name) {
  auto found = std::ranges::find(strata.names, name);
  if (found == strata.names.end())
    found = std::ranges::find(strata.names, imagery::folded_name(name), imagery::folded_name);
  return found - strata.names.begin();
}

// The map's value for a label, if its classes are named by their long codes and the label is a code or a name.
std::optional<int64_t> value_of_coded_class(const Strata& strata, const std::string& label) {
  imagery::ClassTable classes;
  for (size_t index = 0; index < strata.values.size(); ++index)
    classes.push_back({strata.values[index], strata.names[index]});
  if (!imagery::is_named_by_codes(classes)) return std::nullopt;
  const std::optional<int64_t> code = imagery::whole_number_in(label);
  const imagery::ClassTable coded = with_label_values(classes);
  for (size_t index = 0; index < coded.size(); ++index) {
    if (coded[index].value == code || imagery::folded_name(coded[index].name) == imagery::folded_name(label))
      return strata.values[index];
  }
  return std::nullopt;
}

bool has_label(const ReferencePoint& point, const Strata& strata) {
  return !imagery::means_missing(point.label) || index_of_name(strata, point.label) < strata.names.size();
}

void add_class(Strata& strata, const imagery::ClassMap& map, int64_t value, double area) {
  if (strata.values.size() == kMostClasses) throw too_many_classes();
  strata.values.push_back(value);
  strata.names.push_back(map.name_of(value));
  strata.areas.push_back(area);
}

// The classes that no pixel has, but that the map's legend and a point's label name.
void add_missed_classes(const std::vector<ReferencePoint>& points, const imagery::ClassMap& map, Strata& strata) {
  std::set<std::u32string> labels;
  for (const ReferencePoint& point : points) labels.insert(imagery::folded_name(point.label));
  for (const auto& [value, name] : map.legend()) {
    if (index_of(strata, value) == strata.values.size() && labels.contains(imagery::folded_name(name)))
      add_class(strata, map, value, 0);
  }
}

// A value may be of a class that the legend lacks. A name may not, since it would more likely be misspelt.
size_t class_of(const ReferencePoint& point, const imagery::ClassMap& map, Strata& strata) {
  const std::string& label = point.label;
  const size_t named = index_of_name(strata, label);
  if (const std::optional<int64_t> coded = value_of_coded_class(strata, label)) return index_of(strata, *coded);
  const std::optional<int64_t> number = imagery::whole_number_in(label);
  const bool is_value = number.has_value();
  const int64_t value = number.value_or(0);
  if (named < strata.names.size() && is_value && strata.values[named] != value &&
      index_of(strata, value) < strata.values.size()) {
    throw Error(fmt::format("the label '{}' of point {} is one class's name and another's value", label, point.feature),
                "rename the classes, so that no name is a number");
  }
  if (named < strata.names.size()) return named;
  if (!is_value) {
    throw Error(fmt::format("point {} is labelled '{}', which is no class of the map", point.feature, label),
                suggest_name(label, strata.names) + "; a class that the map lacks is given by its value");
  }
  if (index_of(strata, value) == strata.values.size()) {
    if (value < 0 || imagery::is_ignore_code(value, strata.values)) {
      throw Error(fmt::format("point {} is labelled {}, which looks like a code for \"unknown\" and not like a class",
                              point.feature, value),
                  "clear the label of each point whose class is not known");
    }
    log::warning(
        fmt::format("point {} is labelled {}, which is nowhere on the map, and counts as a class that it misses",
                    point.feature, value));
    add_class(strata, map, value, 0);
  }
  return index_of(strata, value);
}

// Adds to `strata` the classes that only the labels have.
PointCounts count_points(const std::vector<ReferencePoint>& points, const imagery::ClassMap& map, Strata& strata) {
  add_missed_classes(points, map, strata);
  std::vector<std::pair<size_t, size_t>> pairs;
  for (const ReferencePoint& point : points) {
    const std::optional<int64_t> mapped = map.at(point.row, point.column);
    if (!mapped || index_of(strata, *mapped) == strata.values.size()) {
      throw Error(fmt::format("point {} lies where the map has no class", point.feature),
                  "assess the map that the sample was drawn from");
    }
    if (has_label(point, strata)) pairs.emplace_back(index_of(strata, *mapped), class_of(point, map, strata));
  }
  PointCounts counts(strata.values.size(), std::vector<int64_t>(strata.values.size()));
  for (const auto& [mapped, truth] : pairs) ++counts[mapped][truth];
  for (size_t index = 0; index < counts.size(); ++index) {
    const int64_t labelled = std::reduce(counts[index].begin(), counts[index].end());
    if (strata.areas[index] == 0 || labelled >= 2) continue;
    throw Error(fmt::format("'{}' on the map has {}, and an interval needs two or more", strata.names[index],
                            count_of(labelled, "labelled point")),
                "give each point its true class, as a name or a value");
  }
  if (pairs.size() < points.size()) {
    log::warning(
        fmt::format("{} of the {} points have no label, and are left out", points.size() - pairs.size(), points.size()),
        "if those are the hard ones, the accuracy is flattered");
  }
  return counts;
}

// The truth may be a class that the map never gives.
std::vector<imagery::Choice> choices_for(const imagery::ClassMap& map, const Strata& strata) {
  std::map<int64_t, std::string> names = map.legend();
  for (size_t index = 0; index < strata.values.size(); ++index) names[strata.values[index]] = strata.names[index];
  return collect(names, [](const auto& entry) { return imagery::Choice{entry.second, entry.second}; });
}

}  // namespace

Strata measure_strata(const imagery::ClassMap& map) {
  imagery::GroundAreas ground(map.grid());
  if (!ground.are_known()) {
    throw Error(fmt::format("'{}' does not say where on the ground it lies", map.path().string()),
                "give it a CRS and a position");
  }
  std::map<int64_t, std::pair<double, int64_t>> tallies;
  map.scan([&](int64_t row, int64_t column, int64_t value) {
    if (tallies.size() > kMostClasses) throw too_many_classes();
    auto& [area, pixels] = tallies[value];
    area += ground.of_pixel(row, column);
    ++pixels;
  });
  Strata strata;
  for (const auto& [value, tally] : tallies) {
    if (tally.first > 0) add_class(strata, map, value, tally.first);
    strata.stamp += fmt::format("{}:{};", value, tally.second);
  }
  if (tallies.empty())
    throw Error(fmt::format("'{}' is all nodata", map.path().string()), "check the image that it was made from");
  if (strata.values.empty()) {
    throw Error(fmt::format("no pixel of '{}' lies on Earth", map.path().string()), "check its CRS with gdalinfo");
  }
  return strata;
}

// Each point is a place along its stratum's pixels, laid end to end by their areas.
std::vector<ReferencePoint> draw_sample(const imagery::ClassMap& map, const Strata& strata,
                                        const std::vector<int64_t>& points, uint64_t seed) {
  struct Line {
    double length = 0;
    std::vector<double> places;  // the nearest last
  };
  std::map<int64_t, Line> lines;
  for (size_t index = 0; index < points.size(); ++index) {
    RandomStream random(seed, 0, index, "sample");
    std::vector<double>& places = lines[strata.values[index]].places;
    while (std::ssize(places) < points[index]) places.push_back(random.uniform() * strata.areas[index]);
    std::ranges::sort(places, std::greater());
  }
  imagery::GroundAreas ground(map.grid());
  std::vector<ReferencePoint> sample;
  map.scan([&](int64_t row, int64_t column, int64_t value) {
    Line& line = lines[value];
    line.length += ground.of_pixel(row, column);
    for (; !line.places.empty() && line.places.back() < line.length; line.places.pop_back())
      sample.push_back({row, column});
  });
  shuffle(sample, RandomStream(seed, 0, 0, "order"));
  return sample;
}

SampleDesign write_sample(const SampleRequest& request) {
  if (lower_case(request.output.extension().string()) != ".gpkg") {
    throw UsageError(fmt::format("cannot write '{}': the points are written as a GeoPackage", request.output.string()),
                     "end the name in .gpkg");
  }
  if (request.points > kMostSamplePoints)
    throw UsageError(fmt::format("a sample has at most {} points", format_count(kMostSamplePoints)), "ask for fewer");
  if (identity_of(request.output) == identity_of(request.map))
    throw UsageError("--sample names the map itself", "name another file");
  check_output(request.output, request.overwrite);
  const imagery::ClassMap map(request.map);
  const Strata strata = measure_strata(map);
  if (request.points < 2 * std::ssize(strata.values)) {
    throw Error(fmt::format("{} points are too few for {} classes", request.points, strata.values.size()),
                "raise --points to 50 for each class");
  }
  const std::vector<int64_t> points = allocate_points(strata.areas, request.points);
  write_points(request.output, map.grid(), draw_sample(map, strata, points, request.seed), choices_for(map, strata),
               strata.stamp);
  return {strata, points};
}

Assessment assess(const AssessmentRequest& request) {
  const imagery::ClassMap map(request.map);
  Strata strata = measure_strata(map);
  const std::string stamp = imagery::read_map_stamp(request.points);
  if (!stamp.empty() && stamp != strata.stamp) {
    throw Error(fmt::format("'{}' was drawn from another map than '{}', so its estimates for this one would be biased",
                            request.points.string(), map.path().string()),
                "assess the map that the sample was drawn from, or draw a new sample");
  }
  PointCounts counts = count_points(read_points(request.points, request.field, map.grid()), map, strata);
  if (stamp.empty())
    log::note("The points do not record their map; the estimates hold only if they are a sample of this one");
  Estimates estimates = estimate(strata.areas, counts);
  return {std::move(strata), std::move(counts), std::move(estimates)};
}

}  // namespace delta::ml
