#include "nasa/encodings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ml/prediction/encodings.h"

namespace delta::ml::nasa {
namespace {

using imagery::Storage;
using Outputs = std::span<const float>;

// They follow those of Content's rasters.
enum EncodingId { kBytes = 3, kColors, kIndices, kError, kAbsoluteError };

// `encode(outputs, pixel, its class, bands)` is called for each valid pixel.
template <class Encode>
RasterEncoding pixel_by_pixel(EncodingId id, std::vector<std::string> names, Storage storage, Encode encode) {
  const size_t bands = names.size();
  return {id, std::move(names), storage, [=](const MapPiece& piece, std::vector<float>& values) {
            const size_t channels = piece.probabilities.size() / piece.classes.size();
            values.assign(piece.classes.size() * bands, storage == Storage::indices ? -1 : 0);
            for (size_t pixel = 0; pixel < piece.classes.size(); ++pixel) {
              const Outputs outputs(&piece.probabilities[pixel * channels], channels);
              if (!std::isnan(outputs[0])) encode(outputs, pixel, piece.classes[pixel], &values[pixel * bands]);
            }
          }};
}

float to_byte(float value, float lowest) { return std::clamp(std::floor(value), lowest, 255.0F); }

// NASA DELTA shows bands 5, 3 and 2, counted from 1.
std::array<size_t, 3> shown_bands(size_t bands) {
  if (bands >= 5) return {4, 2, 1};
  return bands >= 3 ? std::array<size_t, 3>{0, 1, 2} : std::array<size_t, 3>{};
}

void blend_colors(const Model& model, Outputs outputs, int32_t given, float* rgb) {
  const auto add_color = [&](size_t index, double weight) {
    for (const int band : {0, 1, 2})
      rgb[band] +=
          static_cast<float>(weight) * static_cast<float>(model.classes[index].color >> (16 - 8 * band) & 0xff);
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

}  // namespace

RasterEncoding output_bytes(const Model& model) {
  const auto encode = [](Outputs outputs, size_t, int32_t, float* bands) {
    for (const float output : outputs) *bands++ = to_byte(1 + std::floor(254 * output), 1);
  };
  return pixel_by_pixel(kBytes, output_names(model, model.shape().output_channels), Storage::bytes, encode);
}

RasterEncoding blended_colors(const Model& model) {
  const auto encode = [&model](Outputs outputs, size_t, int32_t given, float* rgb) {
    blend_colors(model, outputs, given, rgb);
  };
  return pixel_by_pixel(kColors, {"red", "green", "blue"}, Storage::colors, encode);
}

RasterEncoding class_indices(const Model& model) {
  if (!model.has_classes()) return {kIndices, output_names(model, model.shape().output_channels)};
  const auto encode = [](Outputs, size_t, int32_t given, float* band) { *band = static_cast<float>(given); };
  return pixel_by_pixel(kIndices, {"class index"}, Storage::indices, encode);
}

RasterEncoding output_errors(const Model& model, const std::vector<int32_t>& truth, bool is_absolute) {
  const auto encode = [&model, &truth, is_absolute](Outputs outputs, size_t pixel, int32_t, float* band) {
    if (truth[pixel] == imagery::kNoClass) return;
    const float error = outputs[0] - static_cast<float>(model.output.targets[truth[pixel]][0]);
    *band = to_byte(is_absolute ? 1 + 254 * std::abs(error) : 128 + 127 * error, 1);
  };
  return is_absolute ? pixel_by_pixel(kAbsoluteError, {"absolute error"}, Storage::bytes, encode)
                     : pixel_by_pixel(kError, {"error"}, Storage::bytes, encode);
}

}  // namespace delta::ml::nasa
