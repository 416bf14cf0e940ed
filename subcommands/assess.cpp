// delta assess: draws points to label from a map, and from the labelled points gives its accuracy and the true areas.
#include <fmt/core.h>

#include "base/log.h"
#include "subcommands/commands.h"
#include "workflows/assessment/assessment.h"

namespace delta::cli {
namespace {

void draw_points(const Invocation& invocation, const std::filesystem::path& output) {
  ml::SampleRequest request{.map = invocation.operands[0], .output = output, .overwrite = invocation.overwrite()};
  request.points = invocation.integer("--points", 2, ml::kMostSamplePoints).value_or(request.points);
  request.seed = invocation.integer("--seed", 0, INT64_MAX).value_or(request.seed);
  const ml::SampleDesign design = ml::write_sample(request);
  invocation.has("--json") ? print_json(sample_as_json(design)) : print(sample_table(design));
  log::note(fmt::format(
      "Give each point of {} its true class in the field '{}', then repeat with --reference in place of --sample",
      output.string(), imagery::kReferenceField));
}

void run_assess(const Invocation& invocation) {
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
  if (sample) return draw_points(invocation, *sample);
  const ml::Assessment assessment =
      ml::assess({invocation.operands[0], *reference, invocation.text("--field").value_or(imagery::kReferenceField)});
  invocation.has("--json") ? print_json(assessment_as_json(assessment)) : print(assessment_tables(assessment));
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
          .run = run_assess};
}

}  // namespace delta::cli
