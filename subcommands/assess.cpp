// delta assess: draws points to label from a map, and from the labelled points gives its accuracy and the true areas.
#include <fmt/core.h>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/json.h"
#include "subcommands/commands.h"
#include "workflows/assessment/assessment.h"

namespace delta::cli {
namespace {

constexpr int64_t kUsualPoints = 500;
constexpr int64_t kMostPoints = 1'000'000;

void draw(const Invocation& invocation, const std::filesystem::path& output) {
  if (lower_case(output.extension().string()) != ".gpkg") {
    throw UsageError(fmt::format("cannot write '{}': the points are written as a GeoPackage", output.string()),
                     "end the name in .gpkg");
  }
  const int64_t total = invocation.integer("--points", 2, kMostPoints).value_or(kUsualPoints);
  const int64_t seed = invocation.integer("--seed", 0, INT64_MAX).value_or(0);
  if (identity_of(output) == identity_of(invocation.operands[0]))
    throw UsageError("--sample names the map itself", "name another file");
  check_output(output, invocation.overwrite());
  const imagery::ClassMap map(invocation.operands[0]);
  const ml::Strata strata = ml::measure_strata(map);
  if (total < 2 * std::ssize(strata.values)) {
    throw Error(fmt::format("{} points are too few for {} classes", total, strata.values.size()),
                "raise --points to 50 for each class");
  }
  const std::vector<int64_t> points = ml::allocate_points(strata.areas, total);
  write_points(output, map.grid(), ml::draw_sample(map, strata, points, seed), strata.stamp);
  print(invocation.has("--json") ? config::to_json(ml::sample_as_json(strata, points)) + "\n"
                                 : ml::sample_table(strata, points));
  log::note(fmt::format(
      "Give each point of {} its true class in the field '{}', then repeat with --reference in place of --sample",
      output.string(), imagery::kReferenceField));
}

void report(const Invocation& invocation, const std::filesystem::path& labelled) {
  const imagery::ClassMap map(invocation.operands[0]);
  const ml::Strata strata = ml::measure_strata(map);
  const std::string stamp = imagery::read_map_stamp(labelled);
  if (!stamp.empty() && stamp != strata.stamp) {
    throw Error(fmt::format("'{}' was drawn from another map than '{}', so its estimates for this one would be biased",
                            labelled.string(), map.path().string()),
                "assess the map that the sample was drawn from, or draw a new sample");
  }
  const std::string field = invocation.text("--field").value_or(imagery::kReferenceField);
  const ml::Assessment assessment = ml::assess(map, strata, read_points(labelled, field, map.grid()));
  if (stamp.empty())
    log::note("The points do not record their map; the estimates hold only if they are a sample of this one");
  print(invocation.has("--json") ? config::to_json(ml::assessment_as_json(assessment)) + "\n"
                                 : ml::assessment_tables(assessment));
}

void run(const Invocation& invocation) {
  const std::optional<std::string> sample = invocation.text("--sample");
  const std::optional<std::string> reference = invocation.text("--reference");
  if (sample.has_value() == reference.has_value()) {
    throw UsageError("'delta assess' needs either --sample or --reference",
                     "first draw points with --sample points.gpkg");
  }
  for (const std::string flag : {"--points", "--seed", "--field"}) {
    if (!invocation.has(flag) || sample.has_value() == (flag != "--field")) continue;
    throw UsageError(fmt::format("{} is for {}", flag, sample ? "--reference" : "--sample"), "leave it out");
  }
  if (sample) draw(invocation, *sample);
  if (reference) report(invocation, *reference);
}

}  // namespace

Command assess_command() {
  return {.name = "assess",
          .summary = "Draws points to label from a map, and then gives its accuracy and its classes' true areas.",
          .usage = "MAP --sample POINTS.gpkg | --reference POINTS",
          .flags = {{"--sample", "FILE", "Writes a stratified random sample of the map, as points to label."},
                    {"--points", "N", "The sample's size; 500 by default."},
                    {"--seed", "N", "Draws another sample; 0 by default."},
                    {"--reference", "FILE", "The labelled points, in any vector format and CRS."},
                    {"--field", "NAME", "Their field that holds the true class; 'reference' by default."},
                    json_flag()},
          .least_operands = 1,
          .most_operands = 1,
          .takes_config = false,
          .run = run};
}

}  // namespace delta::cli
