#include "nasa/map_outputs.h"

#include <fmt/core.h>

#include "base/files/places.h"
#include "base/log.h"
#include "imagery/gdal/locations.h"
#include "imagery/maps/seal.h"
#include "imagery/search/files.h"
#include "ml/options/output_options.h"
#include "nasa/encodings.h"
#include "nasa/nasa_options.h"

namespace delta::ml::nasa {
namespace {

namespace fs = std::filesystem;

void refuse_unserved_options(const config::Config& config, bool has_labels, bool is_sharded) {
  // Its rasters hold the network's outputs, so they cannot be sieved and have no table of areas.
  for (const config::AnyOption* wanted : config::OptionList{&option::kMinArea, &option::kAreas}) {
    if (config.value(*wanted).is_null()) continue;
    throw UsageError(fmt::format("{} is for a class map, which is not among NASA DELTA's outputs", wanted->flag),
                     "name one with -o");
  }
  const bool skips = config.find(option::kSkipExisting).value_or(false);
  if (!has_labels || (!skips && !is_sharded)) return;
  throw UsageError(fmt::format("{} would leave images out of the scores", skips ? "--skip-existing" : "--shard"),
                   "remove it, or the labels");
}

RasterEncoding chosen_encoding(const config::Config& config, const OutputFlags& flags, const Model& model) {
  if (model.output.task->units() != nullptr) {
    throw Error("NASA DELTA's outputs hold classes, and this model gives " + model.output.task->noun,
                "name its map with -o");
  }
  if (!config.get(option::kProbabilityImage)) return flags.no_colormap ? class_indices(model) : blended_colors(model);
  if (flags.no_colormap) log::warning("--no-colormap has no effect on probabilities", "add --noprob");
  return output_bytes(model);
}

// NASA DELTA passes over a flag that it cannot serve, so scripts may hold one.
void drop_unless(bool can_be_served, bool& is_given, const char* flag, const char* need) {
  if (is_given && !can_be_served) log::warning(fmt::format("{} has no effect, as it needs {}", flag, need));
  is_given = is_given && can_be_served;
}

fs::path folder_for(const fs::path& image, const OutputFlags& flags) {
  if (flags.basedir.empty()) return flags.outdir;
  const auto full = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
  const fs::path below = full(image).lexically_relative(full(flags.basedir)).parent_path();
  return below.empty() || *below.begin() == ".." ? flags.outdir : flags.outdir / below;
}

}  // namespace

bool is_nasa_format(const fs::path& model) {
  const std::string extension = imagery::extension_of(model);
  return extension == ".h5" || extension == ".savedmodel" || is_file(model / "saved_model.pb");
}

std::string name_of_model(const fs::path& model) {
  if (!is_folder(model)) return model.stem().string();
  return (is_nasa_format(model) ? identity_of(model).stem() : identity_of(model).filename()).string();
}

MapOutputs::MapOutputs(const OutputRequest& request, const config::Config& config, const Model& model)
    : results_file(request.model_name + "_results.txt"),
      model_(model),
      flags_(request.flags),
      prefix_(flags_.outprefix.value_or(request.model_name + "_")) {
  const bool has_labels =
      model.has_classes() && !unlabelled_dataset_settings(config, request.sections).labels.selection.empty();
  refuse_unserved_options(config, has_labels, request.is_sharded);
  encoding_ = chosen_encoding(config, flags_, model);
  const bool has_errors = has_labels && !model.output.targets.empty() && model.shape().output_channels == 1;
  drop_unless(has_errors, flags_.error, "--error", "labels and a network with one output");
  drop_unless(has_errors, flags_.error_abs, "--error-abs", "labels and a network with one output");
  drop_unless(has_labels, flags_.confusion, "--confusion", "labels and a network that gives classes");
  if (has_labels) {
    imagery::check_sealed_output(results_file, request.overwrite);
    scores.emplace(config, dataset_settings(config, request.sections), model);
  } else if (config.find(option::kRegions) || config.find(option::kClassifyMetrics)) {
    log::note("classify.regions and classify.metrics have no effect, as no labels are scored");
  }
  imagery::check_disk_or_bucket(flags_.outdir);
}

// As NASA DELTA would, they replace earlier outputs.
std::vector<OutputFile> MapOutputs::files_for(const fs::path& image) const {
  std::vector<OutputFile> files;
  const auto add = [&](const std::string& kind, Content content, std::optional<RasterEncoding> encoding) {
    const std::string name = kind + prefix_ + image.stem().string() + (encoding ? ".tiff" : ".pdf");
    files.push_back({folder_for(image, flags_) / name, content, std::move(encoding), /*replaces_own=*/true});
  };
  add("", Content::map, encoding_);
  if (!scores || !scores->has_labels(image)) return files;
  if (flags_.error) add("error_", Content::errors, output_errors(model_, scores->truth(), false));
  if (flags_.error_abs) add("error_abs_", Content::errors, output_errors(model_, scores->truth(), true));
  if (flags_.confusion) add("confusion_", Content::confusion, std::nullopt);
  return files;
}

}  // namespace delta::ml::nasa
