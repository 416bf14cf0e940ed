#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "imagery/composites/composite.h"
#include "imagery/raster.h"

namespace delta::imagery {
namespace {

struct OpenLayer {
  Scene scene;
  std::vector<int64_t> places;  // of its bands among the chosen
  // What its bands hold where it is invalid and the pixel is not. A layer without this is needed.
  std::optional<float> stand_in;
};

class StackReader final : public PixelReader {
 public:
  StackReader(std::vector<OpenLayer> layers, int64_t bands) : layers_(std::move(layers)), bands_(bands) {}

  void read(const Window& window, Pixels& pixels) const override {
    clear_pixels(window, bands_, pixels);
    std::vector<uint8_t> has_needed(window.area(), 1);
    Pixels own;
    for (const OpenLayer& layer : layers_) {
      layer.scene.read(window, own);
      pixels.not_finite = std::max(pixels.not_finite, own.not_finite);
      const int64_t count = std::ssize(layer.places);
      const float stand_in = layer.stand_in.value_or(0);
      for (int64_t band = 0; band < count; ++band) {
        float* to = &pixels.values[layer.places[band]];
        for (int64_t pixel = 0; pixel < window.area(); ++pixel) {
          to[pixel * bands_] = own.valid[pixel] != 0 ? own.values[pixel * count + band] : stand_in;
        }
      }
      for (int64_t pixel = 0; pixel < window.area(); ++pixel) {
        pixels.valid[pixel] |= own.valid[pixel];
        if (!layer.stand_in) has_needed[pixel] &= own.valid[pixel];
      }
    }
    for (int64_t pixel = 0; pixel < window.area(); ++pixel) pixels.valid[pixel] &= has_needed[pixel];
  }

  bool surely_invalid(const Window& window) const override {
    bool are_all_invalid = true;
    for (const OpenLayer& layer : layers_) {
      const bool is_invalid = layer.scene.surely_invalid(window);
      if (is_invalid && !layer.stand_in) return true;
      are_all_invalid = are_all_invalid && is_invalid;
    }
    return are_all_invalid;
  }

  bool declares_validity() const override {
    return std::ranges::any_of(layers_, [](const OpenLayer& layer) { return layer.scene.declares_validity(); });
  }

 private:
  std::vector<OpenLayer> layers_;
  int64_t bands_;
};

class Stack final : public Composite {
 public:
  Stack(std::vector<StackLayer> layers, bool is_of_band_files)
      : layers_(std::move(layers)), is_of_band_files_(is_of_band_files) {}

  std::shared_ptr<const PixelReader> open(const std::vector<int>& bands, const ValidityRules& rules,
                                          const std::shared_ptr<RasterCache>& cache) const override {
    std::vector<OpenLayer> opened;
    for (size_t index = 0; index < layers_.size(); ++index) {
      std::vector<int> own;
      std::vector<int64_t> places;
      for (size_t place = 0; place < bands.size(); ++place) {
        if (origins[bands[place]].first != index) continue;
        own.push_back(origins[bands[place]].second);
        places.push_back(static_cast<int64_t>(place));
      }
      if (own.empty()) continue;
      const StackLayer& layer = layers_[index];
      const ValidityRules own_rules{layer.nodata_value.value_or(rules.nodata_value),
                                    layer.nodata_rule.value_or(rules.nodata_rule), layer.alpha};
      const std::optional<float> stand_in = stand_in_for(layer, own[0], own_rules);
      opened.push_back({Scene(layer.raster, std::move(own), own_rules, cache), std::move(places), stand_in});
    }
    return std::make_shared<StackReader>(std::move(opened), std::ssize(bands));
  }

  std::vector<const RasterInfo*> parts() const override {
    std::vector<const RasterInfo*> all;
    for (const StackLayer& layer : layers_) all.push_back(&layer.raster);
    return all;
  }

  // Of each band of the stack: its layer, and its index there.
  std::vector<std::pair<size_t, int>> origins;

 private:
  // One band at 0 in a shadow leaves a pixel valid. A nodata value such as -9999 is no value to give a network.
  std::optional<float> stand_in_for(const StackLayer& layer, int band, const ValidityRules& rules) const {
    if (layer.fills) return std::numeric_limits<float>::quiet_NaN();
    if (!is_of_band_files_ || rules.nodata_rule == NodataRule::any) return std::nullopt;
    const BandInfo& info = layer.raster.bands[band];
    const bool is_unsigned = info.type == PixelType::uint8 || info.type == PixelType::uint16;
    return is_unsigned ? scaled_nodata(info, rules.nodata_value) : std::nullopt;
  }

  std::vector<StackLayer> layers_;
  bool is_of_band_files_;
};

RasterInfo make_stack(std::vector<StackLayer> layers, bool is_of_band_files) {
  DELTA_ASSERT(!layers.empty());
  RasterInfo info = described_like(layers[0].raster, nullptr);
  info.bands.clear();
  std::vector<std::pair<size_t, int>> origins;
  // The bands that are only read by name come last, so that the others are numbered without gaps.
  for (const bool by_name_only : {false, true}) {
    for (size_t index = 0; index < layers.size(); ++index) {
      const std::vector<BandInfo> bands = described_like(layers[index].raster, nullptr).bands;
      for (const int band : layers[index].bands) {
        if (bands[band].by_name_only != by_name_only) continue;
        info.bands.push_back(bands[band]);
        info.bands.back().tagged_alpha = false;
        origins.emplace_back(index, band);
      }
    }
  }
  auto stack = std::make_shared<Stack>(std::move(layers), is_of_band_files);
  stack->origins = std::move(origins);
  info.composite = std::move(stack);
  return info;
}

}  // namespace

RasterInfo stacked(std::vector<StackLayer> layers) { return make_stack(std::move(layers), false); }

RasterInfo stacked_bands(std::vector<RasterInfo> files, std::optional<NodataRule> rule) {
  std::vector<StackLayer> layers;
  for (RasterInfo& file : files) {
    std::vector<int> bands = all_bands(file, Alpha::mask);
    layers.push_back({.raster = std::move(file), .bands = std::move(bands), .nodata_rule = rule, .alpha = Alpha::mask});
  }
  return make_stack(std::move(layers), true);
}

}  // namespace delta::imagery
