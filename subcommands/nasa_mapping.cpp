#include "subcommands/nasa_mapping.h"

#include <fmt/core.h>

#include "base/log.h"
#include "cluster/ranks/cluster.h"
#include "imagery/gdal/input_changes.h"
#include "imagery/maps/seal.h"
#include "ml/prediction/map_scores.h"
#include "ml/training/validation.h"
#include "nasa/nasa_options.h"
#include "subcommands/mapping.h"
#include "subcommands/mapping_report.h"
#include "workflows/mapping/batch_log.h"
#include "workflows/mapping/model_config.h"

namespace delta::cli {
namespace {

namespace fs = std::filesystem;

ml::Encoding chosen_encoding(const Invocation& invocation, const config::Config& config) {
  if (!config.get(ml::option::kProbabilityImage)) {
    return invocation.has("--no-colormap") ? ml::Encoding::indices : ml::Encoding::colors;
  }
  if (invocation.has("--no-colormap")) log::warning("--no-colormap has no effect on probabilities", "add --noprob");
  return ml::Encoding::output_bytes;
}

// NASA DELTA passes over a flag that it cannot serve, so scripts may hold one.
bool is_served(const Invocation& invocation, const char* flag, bool can_be, const char* need) {
  if (invocation.has(flag) && !can_be) log::warning(fmt::format("{} has no effect, as it needs {}", flag, need));
  return invocation.has(flag) && can_be;
}

// NASA DELTA's rasters hold the network's outputs, so they cannot be sieved and have no table of areas.
void refuse_class_map_flags(const Invocation& invocation, bool has_labels) {
  for (const char* flag : {"--min-area", "--areas"}) {
    if (!invocation.has(flag)) continue;
    throw UsageError(fmt::format("{} is for a class map, which is not among NASA DELTA's outputs", flag),
                     "name one with -o");
  }
  for (const char* flag : {"--skip-existing", "--shard"}) {
    if (!has_labels || !invocation.has(flag)) continue;
    throw UsageError(fmt::format("{} would leave images out of the scores", flag), "remove it, or the labels");
  }
}

ml::NasaOutputRequest nasa_request(const Invocation& invocation, const config::Config& config,
                                   const ml::OutputRequest& own, const ml::Model& model, bool has_labels) {
  const bool has_errors = has_labels && !model.output.targets.empty() && model.shape().output_channels == 1;
  constexpr const char* kForErrors = "labels and a network with one output";
  return {.own = own,
          .folder = invocation.text("--outdir").value_or(""),
          .base_folder = invocation.text("--basedir").value_or(""),
          .prefix = invocation.text("--outprefix"),
          .encoding = chosen_encoding(invocation, config),
          .error = is_served(invocation, "--error", has_errors, kForErrors),
          .absolute_error = is_served(invocation, "--error-abs", has_errors, kForErrors),
          .confusion = is_served(invocation, "--confusion", has_labels, "labels and a network that gives classes")};
}

// NASA DELTA looks from the working directory.
fs::path region_folder(const config::Config& config) {
  const fs::path from_config = config.find(ml::option::kRegionFolder).value_or("");
  const fs::path as_written = config.value(ml::option::kRegionFolder).text();
  std::error_code unreachable;
  return from_config.empty() || fs::exists(from_config, unreachable) ? from_config : as_written;
}

ml::MapScoreSettings score_settings(const config::Config& config, const ml::Model& model) {
  const std::optional<config::Value> metrics = config.find(ml::option::kClassifyMetrics);
  return {.regions = config.find(ml::option::kRegions).value_or(std::vector<std::string>()),
          .region_folder = region_folder(config),
          .make_metrics = metrics ? ml::metric_tallies(*metrics, model) : nullptr};
}

}  // namespace

std::vector<Flag> nasa_output_flags() {
  const std::string key = ml::option::kProbabilityImage.key;
  return {{.name = "--prob", .help = "Writes each output as bytes from 1 to 255, with 0 for nodata.", .key = key},
          {.name = "--noprob",
           .help = "Writes the classes' colours, weighted by probability.",
           .key = key,
           .turns_off = true},
          {"--no-colormap", "", "With --noprob, writes class indices, or an autoencoder's bands as float32."},
          {"--outdir", "DIR", "The folder for <model>_<image>.tiff; the working directory by default."},
          {"--basedir", "DIR", "Each image's path below this folder is kept in --outdir."},
          {"--outprefix", "TEXT", "Replaces <model>_ in the outputs' names."},
          {"--confusion", "", "With labels, draws each image's confusion matrix as a PDF."},
          {"--error", "", "With labels and one output, writes 128 + 127 (output - label)."},
          {"--error-abs", "", "Likewise 1 + 254 |output - label|."}};
}

void write_nasa_outputs(const Invocation& invocation, const config::Config& config, const ml::DataSections& sections,
                        const config::Config& as_given) {
  const ml::MappingChoices choices = mapping_choices(invocation, sections);
  const ml::Model model = ml::model_for_mapping(invocation.operands[0], config, choices);
  ml::ClassifySettings settings = ml::classify_settings(model, config, choices);
  const imagery::FoundFiles images = ml::images_to_map(model, config, sections);
  const bool has_labels =
      !model.classes.empty() && !ml::unlabelled_dataset_settings(config, sections).labels.selection.empty();
  refuse_class_map_flags(invocation, has_labels);
  const ml::OutputRequest own = ml::output_request(invocation.operands[0], config, as_given, choices);
  const ml::NasaOutputRequest request = nasa_request(invocation, config, own, model, has_labels);
  const fs::path results = ml::results_file_of(request.own.model);

  const imagery::WatchedInputs surveyed;
  std::optional<ml::Dataset> labelled;
  std::optional<ml::MapScores> scores;
  if (has_labels) {
    ml::check_nasa_output(results, choices.overwrite);
    const ml::MapScoreSettings wanted = score_settings(config, model);
    labelled = ml::survey_scoring_data(ml::dataset_settings(config, sections), model.inputs, model.classes, "scored");
    settings.scores = &scores.emplace(*labelled, model, wanted);
  } else if (config.find(ml::option::kRegions) || config.find(ml::option::kClassifyMetrics)) {
    log::note("classify.regions and classify.metrics have no effect, as no labels are scored");
  }
  ml::BatchLog batch_log(ml::fingerprint_of_batch(model, settings));
  const std::vector<ml::ClassifyJob> jobs =
      ml::plan_nasa_outputs(images, request, labelled ? &*labelled : nullptr, batch_log);
  Engine engine = ml::engine_for(model, config);
  const ml::BatchOutcome outcome = ml::classify(engine, model, jobs, settings, batch_log);
  MappingReport report{.outcome = outcome, .classes = model.classes, .scores = settings.scores};
  if (scores && !ml::is_follower()) {
    surveyed.check();
    imagery::write_sealed_file(results, scores->results());
    choices.on_written(results);
    report.batch_files = {results.string()};
  }
  batch_log.clear_up(outcome);
  print_report(invocation, report);
}

}  // namespace delta::cli
