// delta classify: turns images into maps.
#include <algorithm>
#include <cstdint>

#include "base/log.h"
#include "imagery/gdal/gdal_dataset.h"
#include "ml/options/data_options.h"
#include "ml/options/output_options.h"
#include "nasa/nasa_options.h"
#include "subcommands/commands.h"
#include "subcommands/mapping.h"
#include "subcommands/nasa_mapping.h"
#include "workflows/mapping/model_config.h"

namespace delta::cli {
namespace {

// These mean the same with -o.
std::vector<Flag> flags_of_both_ways() {
  return {{"--autoencoder", "", "MODEL is an autoencoder, and its reconstruction is written."},
          {"--validation", "", "Classifies the config's validation images, not those of its dataset."},
          flag_of(ml::option::kOverlap, "N")};
}

// The first of these that was given.
std::optional<std::string> first_given(const Invocation& invocation, const std::vector<Flag>& flags) {
  const auto found = std::ranges::find_if(flags, [&](const Flag& flag) { return invocation.has(flag.name); });
  return found == flags.end() ? std::nullopt : std::optional(found->name);
}

bool has_flag_like(const Invocation& invocation, const std::string& name) {
  return invocation.has(name) || invocation.has(name + "-dir") || invocation.has(name + "-file-list");
}

ml::DataSections chosen_sections(const Invocation& invocation, const config::Config& config) {
  if (!invocation.has("--validation")) return ml::kTrainingData;
  if (invocation.operands.size() > 1 || has_flag_like(invocation, "--image") || has_flag_like(invocation, "--label")) {
    throw UsageError("--validation takes its images and labels from the config", "remove it, or the other names");
  }
  if (!ml::names_data(config, ml::kValidationData)) {
    throw Error("--validation needs validation images, and the config names none",
                "set train.validation.images; ground that training held out is not kept as images");
  }
  return ml::kValidationData;
}

void take_named_images(const Invocation& invocation, config::Config& config, bool scores_labels) {
  const bool has_operands = invocation.operands.size() > 1;
  if (has_operands) {
    if (invocation.has("--image")) throw UsageError("images are named both with --image and without it", "use one way");
    config.apply(config::dotted(ml::kTrainingData.images, "files"),
                 config::list_of(std::span(invocation.operands).subspan(1)));
  }
  // The config's labels are those of the config's images.
  if ((has_operands || has_flag_like(invocation, "--image")) && !has_flag_like(invocation, "--label")) {
    if (scores_labels && !ml::unlabelled_dataset_settings(config, ml::kTrainingData).labels.selection.empty()) {
      log::note(
          "The config's labels are not scored, since other images are named; --label or --label-dir names theirs");
    }
    config.apply(ml::kTrainingData.labels, config::Value::unquoted("~"));
  }
}

bool writes_as_nasa(const Invocation& invocation) {
  const std::optional<std::string> nasa_flag = first_given(invocation, nasa_output_flags());
  if (!invocation.has("--output")) {
    return nasa_flag || first_given(invocation, flags_of_both_ways()) || ml::is_nasa_format(invocation.operands[0]);
  }
  if (nasa_flag) {
    throw UsageError(*nasa_flag + " is for NASA DELTA's outputs, which -o replaces", "use --outdir in place of -o");
  }
  return false;
}

void run(const Invocation& invocation) {
  const std::future<void> head_start = imagery::give_gdal_a_head_start();
  warn_of_training_flags(invocation);
  const bool as_nasa = writes_as_nasa(invocation);
  const auto is_of_labels = [](const auto& flag) { return flag.first.starts_with("--label"); };
  if (!as_nasa && std::ranges::any_of(invocation.flags, is_of_labels)) {
    throw UsageError("labels are scored only with NASA DELTA's outputs",
                     "use 'delta test', or --outdir in place of -o");
  }
  config::Config config = invocation.load_config();
  // A config's evaluate section is for its own images, and `delta evaluate`.
  for (const config::AnyOption* option : ml::output_options()) {
    if (std::ranges::count(invocation.layers.overrides, option->key, &config::Override::key) == 0)
      config.replace(*option, {});
  }
  const ml::DataSections sections = chosen_sections(invocation, config);
  const config::Config as_given = config;
  take_named_images(invocation, config, as_nasa);
  if (ml::image_settings(config, sections).selection.empty()) {
    throw Error("No images specified.",
                "name the images to classify after the model, or as dataset.images in a config");
  }
  if (as_nasa) return write_nasa_outputs(invocation, config, sections, as_given);
  write_maps(invocation, config, sections, invocation.operands[0], as_given);
}

}  // namespace

Command classify_command() {
  std::vector<Flag> flags = output_flags();
  flags.front().help =
      "A .tif file, or a folder for several images. Without it, <image>_<model>.tif; but for an .h5 or a SavedModel, "
      "or with any flag from --autoencoder to --error-abs, NASA DELTA's names and encodings.";
  return {.name = "classify",
          .summary = "Turns images of any size into maps.",
          .usage = "MODEL [IMAGE...|CONFIG...] [-o MAP]",
          .flags = flags + flags_of_both_ways() + nasa_output_flags() + data_flags(ml::kTrainingData) + debug_flags(),
          .least_operands = 1,
          .most_operands = SIZE_MAX,
          .takes_nasa_flags = true,
          .run = run};
}

}  // namespace delta::cli
