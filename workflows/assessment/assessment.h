// Draws a stratified random sample from a map, and assesses the map once the sample has been labelled.
#pragma once

#include <string>
#include <vector>

#include "config/value.h"
#include "imagery/maps/class_map.h"
#include "imagery/maps/reference_points.h"
#include "workflows/assessment/estimates.h"

namespace delta::ml {

inline constexpr int64_t kMostSamplePoints = 1'000'000;

// The classes that a map has, by value.
struct Strata {
  std::vector<int64_t> values;
  std::vector<std::string> names;
  std::vector<double> areas;  // in square metres
  std::string stamp;          // the count of each value's pixels, which tells one map from another
};

// Refuses a map whose ground is not known.
Strata measure_strata(const imagery::ClassMap& map);

// A pixel's chance within its stratum follows its area. The points are in random order, so that nothing tells the one
// who labels them what the map says.
std::vector<imagery::ReferencePoint> draw_sample(const imagery::ClassMap& map, const Strata& strata,
                                                 const std::vector<int64_t>& points, uint64_t seed);

struct SampleRequest {
  std::filesystem::path map;
  std::filesystem::path output;  // a GeoPackage
  int64_t points = 500;
  int64_t seed = 0;
  bool overwrite = false;
};

struct SampleDesign {
  Strata strata;
  std::vector<int64_t> points;  // in each
};

SampleDesign write_sample(const SampleRequest& request);

struct AssessmentRequest {
  std::filesystem::path map;
  std::filesystem::path points;
  std::string field = imagery::kReferenceField;  // which holds each point's true class
};

struct Assessment {
  Strata strata;  // also the classes that only the labels have, with no area
  PointCounts counts;
  Estimates estimates;
};

Assessment assess(const AssessmentRequest& request);

std::string sample_table(const SampleDesign& design);
config::Value sample_as_json(const SampleDesign& design);
std::string assessment_tables(const Assessment& assessment);
config::Value assessment_as_json(const Assessment& assessment);

}  // namespace delta::ml
