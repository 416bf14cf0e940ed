// delta classify and delta evaluate: turn images into maps.
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <sstream>

#include "base/log.h"
#include "cluster/ranks/cluster.h"
#include "imagery/gdal/gdal_dataset.h"
#include "ml/options/output_options.h"
#include "nasa/nasa_options.h"
#include "subcommands/commands.h"
#include "subcommands/mapping_report.h"

namespace delta::cli {
namespace {

// The map's comes first.
std::vector<Flag> output_flags() {
  namespace option = ml::option;
  std::vector<Flag> flags = {
      flag_of(option::kEvaluationOutput, "MAP"),
      flag_of(option::kEvaluationProbabilities, "FILE"),
      flag_of(option::kConfidence, "FILE"),
      flag_of(option::kNovelty, "FILE"),
      flag_of(option::kUnfamiliar, "stop|map"),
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
  return flags + prediction_flags();
}

// These have no meaning with -o.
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
    return nasa_flag || first_given(invocation, flags_of_both_ways()) ||
           ml::nasa::is_nasa_format(invocation.operands[0]);
  }
  if (nasa_flag) {
    throw UsageError(*nasa_flag + " is for NASA DELTA's outputs, which -o replaces", "use --outdir in place of -o");
  }
  return false;
}

ml::nasa::OutputFlags nasa_flags_of(const Invocation& invocation) {
  return {.outdir = invocation.text("--outdir").value_or(""),
          .basedir = invocation.text("--basedir").value_or(""),
          .outprefix = invocation.text("--outprefix"),
          .no_colormap = invocation.has("--no-colormap"),
          .confusion = invocation.has("--confusion"),
          .error = invocation.has("--error"),
          .error_abs = invocation.has("--error-abs")};
}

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

// Adds what the flags of both commands say. Throws at the end if an image has failed.
void classify_and_show(const Invocation& invocation, ml::ClassifyRequest request) {
  constexpr int64_t kLargestTile = 1'000'000;
  const bool as_json = invocation.has("--json");
  request.overwrite = invocation.overwrite();
  request.tile_size = invocation.integer("--tile-size", 1, kLargestTile);
  request.shard = shard_of(invocation);
  if (!as_json) request.on_written = [](const std::filesystem::path& path) { print(path.string() + "\n"); };
  const ml::ClassifyResult result = ml::classify(request);
  if (ml::is_follower()) return;
  as_json ? print_json(mapping_fields(result)) : print(mapping_text(result));
  ml::conclude(result.images);
}

void run_classify(const Invocation& invocation) {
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
  classify_and_show(invocation, {.model = invocation.operands[0],
                                 .config = config,
                                 .sections = sections,
                                 .as_given = &as_given,
                                 .as_autoencoder = invocation.has("--autoencoder"),
                                 .as_nasa = as_nasa ? std::optional(nasa_flags_of(invocation)) : std::nullopt});
}

void run_evaluate(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  if (!ml::names_data(config, ml::kEvaluationData)) {
    throw Error("there are no images to evaluate", "give a config with 'evaluate: {images: scenes, output: maps}'");
  }
  classify_and_show(invocation, {invocation.model(config), config});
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
          .run = run_classify};
}

Command evaluate_command() {
  return {.name = "evaluate",
          .summary = "Classifies the config's evaluate section, with MODEL or the config's newest run.",
          .usage = "[MODEL] CONFIG... [-o MAP]",
          .flags = output_flags() + std::vector{flag_of(ml::option::kOverlap, "N")} + data_flags(ml::kEvaluationData) +
                   debug_flags(),
          .most_operands = 1,
          .run = run_evaluate};
}

}  // namespace delta::cli
