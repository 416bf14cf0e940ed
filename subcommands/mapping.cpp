#include "subcommands/mapping.h"

#include <fmt/core.h>

#include <sstream>

#include "ml/options/output_options.h"
#include "subcommands/mapping_report.h"

namespace delta::cli {
namespace {

constexpr int64_t kLargestTile = 1'000'000;

ml::Shard shard_of(const Invocation& invocation) {
  const std::optional<std::string> text = invocation.text("--shard");
  if (!text) return {};
  ml::Shard shard;
  std::istringstream parts(*text);
  const bool is_pair = parts >> shard.index && parts.get() == '/' && parts >> shard.count && parts.eof();
  if (is_pair && shard.index >= 0 && shard.index < shard.count) return shard;
  throw UsageError(fmt::format("--shard must be I/N, with I from 0 to N-1, but got '{}'", *text),
                   "for eight shards, run 0/8 to 7/8; in Slurm, --array=0-7");
}

}  // namespace

std::vector<Flag> output_flags() {
  namespace option = ml::option;
  std::vector<Flag> flags = {
      flag_of(option::kEvaluationOutput, "MAP"),
      flag_of(option::kEvaluationProbabilities, "FILE"),
      flag_of(option::kConfidence, "FILE"),
      flag_of(option::kPolygons, "FILE"),
      flag_of(option::kPolygonFormat, "FORMAT"),
      flag_of(option::kMinArea, "AREA"),
      flag_of(option::kSimplify, "LENGTH"),
      flag_of(option::kAreas, "FILE"),
      flag_of(option::kQuicklook, "FILE"),
      flag_of(option::kMappedArea, "FILE"),
      flag_of(option::kSkipExisting, ""),
      {"--shard", "I/N", "Does part I (from 0) of N, for a job array: some of the images, or some tiles of each."},
      {"--tile-size", "N", "The side of the piece of map computed at a time. A seamless map does not depend on it."},
      json_flag()};
  flags.front().short_name = "-o";
  return flags + averaging_flags();
}

std::vector<Flag> averaging_flags() {
  Flag with = flag_of(ml::option::kPartners, "MODEL");
  with.help += " Repeats.";
  with.repeats = true;
  return {flag_of(ml::option::kAverageViews, ""), with};
}

ml::MappingChoices mapping_choices(const Invocation& invocation, const ml::DataSections& sections) {
  return {.sections = sections,
          .overwrite = invocation.overwrite(),
          .as_autoencoder = invocation.has("--autoencoder"),
          .tile_size = invocation.integer("--tile-size", 1, kLargestTile),
          .shard = shard_of(invocation),
          .on_written = [as_json = invocation.has("--json")](const std::filesystem::path& path) {
            if (!as_json) print(path.string() + "\n");
          }};
}

void write_maps(const Invocation& invocation, const config::Config& config, const ml::DataSections& sections,
                const std::filesystem::path& model_path, const config::Config& as_given) {
  const ml::MappingChoices choices = mapping_choices(invocation, sections);
  const ml::OutputRequest request = ml::output_request(model_path, config, as_given, choices);
  const ml::Model model = ml::model_for_mapping(model_path, config, choices);
  const ml::BatchOutcome outcome = ml::write_maps(model, request, config, choices);
  MappingReport report{outcome, model.classes};
  if (!request.areas.empty() && !outcome.areas().empty()) report.batch_files = {request.areas.string()};
  print_report(invocation, report);
}

}  // namespace delta::cli
