#include "nasa/map_outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/files/places.h"
#include "base/log.h"
#include "imagery/gdal/locations.h"
#include "imagery/maps/seal.h"
#include "imagery/search/files.h"
#include "ml/options/output_options.h"
#include "ml/prediction/class_choice.h"
#include "nasa/nasa_options.h"
#include "nasa/region_scores.h"

namespace delta::ml::nasa {
namespace {

namespace fs = std::filesystem;
using imagery::Storage;
using Outputs = std::span<const float>;

// They enter the files' stamps, so they must differ from the values of Content's map, probabilities and confidence.
enum EncodingId { kBytes = 3, kColors, kIndices, kError, kAbsoluteError };

// `encode(outputs, class, label, bands)` is called for each valid pixel.
template <class Encode>
RasterEncoding pixel_by_pixel(EncodingId id, std::vector<std::string> names, Storage storage, Encode encode) {
  const size_t bands = names.size();
  return {id, std::move(names), storage,
          [=](const MapPiece& piece, std::span<const int32_t> truth, std::vector<float>& values) {
            const size_t channels = piece.probabilities.size() / piece.classes.size();
            values.assign(piece.classes.size() * bands, storage == Storage::indices ? -1 : 0);
            for (size_t pixel = 0; pixel < piece.classes.size(); ++pixel) {
              const Outputs outputs(&piece.probabilities[pixel * channels], channels);
              if (std::isnan(outputs[0])) continue;
              encode(outputs, piece.classes[pixel], truth.empty() ? imagery::kNoClass : truth[pixel],
                     &values[pixel * bands]);
            }
          }};
}

float to_byte(float value, float lowest) { return std::clamp(std::floor(value), lowest, 255.0F); }

// NASA DELTA shows bands 5, 3 and 2, counted from 1.
std::array<size_t, 3> shown_bands(size_t bands) {
  if (bands >= 5) return {4, 2, 1};
  return bands >= 3 ? std::array<size_t, 3>{0, 1, 2} : std::array<size_t, 3>{};
}

// NASA DELTA gives classes without a colour those of Matplotlib's tab10, in order. delta's models store all of theirs.
imagery::Color color_as_nasa(const Model& model, size_t index) {
  constexpr std::array<imagery::Color, 10> kTab10{0x1f77b4, 0xff7f0e, 0x2ca02c, 0xd62728, 0x9467bd,
                                                  0x8c564b, 0xe377c2, 0x7f7f7f, 0xbcbd22, 0x17becf};
  const imagery::MapClass& entry = model.classes[index];
  return entry.has_default_color && index < kTab10.size() ? kTab10[index] : entry.color;
}

// The classes' colours, weighted by probability; or three bands of a reconstruction, times 100.
void blend_colors(const Model& model, Outputs outputs, int32_t given, float* rgb) {
  const auto add_color = [&](size_t index, double weight) {
    for (const int band : {0, 1, 2})
      rgb[band] +=
          static_cast<float>(weight) * static_cast<float>(color_as_nasa(model, index) >> (16 - 8 * band) & 0xff);
  };
  const std::vector<std::vector<double>>& targets = model.output.targets;
  if (!model.has_classes()) {
    for (const size_t band : shown_bands(outputs.size())) *rgb++ = to_byte(100 * outputs[band], 0);
  } else if (targets.empty()) {
    for (size_t index = 0; index < outputs.size(); ++index) add_color(index, outputs[index]);
  } else if (const auto [low, high] = ends_of_scale(targets); outputs.size() > 1 || low == high) {
    add_color(given, 1);
  } else {
    const double share = std::clamp((outputs[0] - targets[low][0]) / (targets[high][0] - targets[low][0]), 0.0, 1.0);
    add_color(low, 1 - share);
    add_color(high, share);
  }
}

void refuse_unserved_options(const config::Config& config, bool has_labels, bool is_sharded) {
  // Its rasters hold the network's outputs, so they take no sieve or threshold, and have no table of areas.
  for (const config::AnyOption* wanted : config::OptionList{&option::kMinArea, &option::kAreas, &option::kThresholds}) {
    if (config.value(*wanted).is_null()) continue;
    throw UsageError(fmt::format("{} is for a class map, which is not among NASA DELTA's outputs", wanted->flag),
                     "name one with -o");
  }
  const bool skips = config.find(option::kSkipExisting).value_or(false);
  if (!has_labels || (!skips && !is_sharded)) return;
  throw UsageError(fmt::format("{} would leave images out of the scores", skips ? "--skip-existing" : "--shard"),
                   "remove it, or the labels");
}

RasterEncoding map_encoding(const config::Config& config, const OutputFlags& flags, const Model& model) {
  if (model.output.task->units() != nullptr) {
    throw Error("NASA DELTA's outputs hold classes, and this model gives " + model.output.task->noun,
                "name its map with -o");
  }
  std::vector<std::string> names = output_names(model, model.shape().output_channels);
  if (config.get(option::kProbabilityImage)) {
    if (flags.no_colormap) log::warning("--no-colormap has no effect on probabilities", "add --noprob");
    return pixel_by_pixel(kBytes, names, Storage::bytes, [](Outputs outputs, int32_t, int32_t, float* bands) {
      for (const float output : outputs) *bands++ = to_byte(1 + std::floor(254 * output), 1);
    });
  }
  if (!flags.no_colormap) {
    return pixel_by_pixel(
        kColors, {"red", "green", "blue"}, Storage::colors,
        [&model](Outputs outputs, int32_t given, int32_t, float* rgb) { blend_colors(model, outputs, given, rgb); });
  }
  if (!model.has_classes()) return {kIndices, names};
  return pixel_by_pixel(kIndices, {"class index"}, Storage::indices,
                        [](Outputs, int32_t given, int32_t, float* band) { *band = static_cast<float>(given); });
}

// For a network with one output.
RasterEncoding error_encoding(const Model& model, bool is_absolute) {
  const auto encode = [&model, is_absolute](Outputs outputs, int32_t, int32_t truth, float* band) {
    if (truth == imagery::kNoClass) return;
    const float error = outputs[0] - static_cast<float>(model.output.targets[truth][0]);
    *band = to_byte(is_absolute ? 1 + 254 * std::abs(error) : 128 + 127 * error, 1);
  };
  return pixel_by_pixel(is_absolute ? kAbsoluteError : kError, {is_absolute ? "absolute error" : "error"},
                        Storage::bytes, encode);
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

MapOutputs map_outputs(OutputFlags flags, const config::Config& config, const DataSections& sections,
                       const Model& model, const std::string& model_name, bool overwrite, bool is_sharded) {
  const bool has_labels =
      model.has_classes() && !unlabelled_dataset_settings(config, sections).labels.selection.empty();
  refuse_unserved_options(config, has_labels, is_sharded);
  const RasterEncoding encoding = map_encoding(config, flags, model);
  const bool has_errors = has_labels && !model.output.targets.empty() && model.shape().output_channels == 1;
  drop_unless(has_errors, flags.error, "--error", "labels and a network with one output");
  drop_unless(has_errors, flags.error_abs, "--error-abs", "labels and a network with one output");
  drop_unless(has_labels, flags.confusion, "--confusion", "labels and a network that gives classes");
  MapOutputs outputs{.results_file = model_name + "_results.txt"};
  if (has_labels) {
    imagery::check_sealed_output(outputs.results_file, overwrite);
    outputs.scorer = make_region_scorer(config, dataset_settings(config, sections), model);
  } else if (config.find(option::kRegions) || config.find(option::kClassifyMetrics)) {
    log::note("classify.regions and classify.metrics have no effect, as no labels are scored");
  }
  imagery::check_disk_or_bucket(flags.outdir);
  outputs.files_for = [flags, encoding, model_name, &model, scorer = outputs.scorer.get()](const fs::path& image) {
    std::vector<OutputFile> files;
    const auto add = [&](const std::string& kind, Content content, std::optional<RasterEncoding> raster) {
      const std::string name =
          kind + flags.outprefix.value_or(model_name + "_") + image.stem().string() + (raster ? ".tiff" : ".pdf");
      // As NASA DELTA would, they replace earlier outputs.
      files.push_back({folder_for(image, flags) / name, content, std::move(raster), /*replaces_own=*/true});
    };
    add("", Content::map, encoding);
    if (scorer == nullptr || scorer->labels_of(image) == nullptr) return files;
    if (flags.error) add("error_", Content::errors, error_encoding(model, false));
    if (flags.error_abs) add("error_abs_", Content::errors, error_encoding(model, true));
    if (flags.confusion) add("confusion_", Content::confusion, std::nullopt);
    return files;
  };
  return outputs;
}

}  // namespace delta::ml::nasa
