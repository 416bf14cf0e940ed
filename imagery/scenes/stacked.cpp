#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "imagery/rasters/raster.h"
#include "imagery/scenes/composite.h"

namespace delta::imagery {
namespace {

struct OpenLayer {
  Scene scene;
  std::vector<int64_t> places;  // of its bands among the chosen
  // What its bands hold where it is invalid and the pixel is not. A layer without this is needed.
  std::optional<float> stand_in;
  bool leaves_gaps = false;  // its stand-in is NaN, and the Scene decides whether the pixel can do without it
};

class StackReader final : public PixelReader {
 public:
  StackReader(std::vector<OpenLayer> layers, int64_t bands) : layers_(std::move(layers)), bands_(bands) {}

  void read(const Window& window, Pixels& pixels) const override {
    clear_pixels(window, bands_, pixels);
    std::vector<uint8_t> has_needed(window.area(), 1);
    int64_t fewest_valid = window.area();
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
      if (layer.leaves_gaps) fewest_valid = std::min<int64_t>(fewest_valid, std::ranges::count(own.valid, 1));
    }
    for (int64_t pixel = 0; pixel < window.area(); ++pixel) pixels.valid[pixel] &= has_needed[pixel];
    pixels.has_gaps = fewest_valid < std::ranges::count(pixels.valid, 1);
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
      opened.push_back(open_layer(layer, std::move(own), std::move(places), bands.size() > 1, rules, cache));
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
  OpenLayer open_layer(const StackLayer& layer, std::vector<int> bands, std::vector<int64_t> places, bool has_others,
                       const ValidityRules& rules, const std::shared_ptr<RasterCache>& cache) const {
    constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
    const BandInfo& band = layer.raster.bands[bands[0]];
    ValidityRules own{layer.nodata_value.value_or(rules.nodata_value), layer.nodata_rule.value_or(rules.nodata_rule),
                      layer.alpha};
    const bool is_unsigned = band.type == PixelType::uint8 || band.type == PixelType::uint16;
    // No sensor gives 0 in all of its 16-bit bands, and a band alone cannot tell that from a shadow.
    if (is_of_band_files_ && has_others && band.type == PixelType::uint16 && !scaled_nodata(band, {}) &&
        own.nodata_value.source == NodataValue::Source::file)
      own.nodata_value = {NodataValue::Source::given, 0};
    OpenLayer opened{Scene(layer.raster, std::move(bands), own, cache), std::move(places)};
    if (layer.fills) opened.stand_in = kNan;
    if (!is_of_band_files_ || rules.nodata_rule == NodataRule::any) return opened;
    // One band at 0 in a shadow leaves a pixel valid. A nodata value such as -9999 is no value to give a network.
    const std::optional<float> nodata = scaled_nodata(band, own.nodata_value);
    opened.leaves_gaps =
        own.nodata_rule == NodataRule::any || !is_unsigned || !nodata || !is_also_a_value(band, *nodata);
    opened.stand_in = opened.leaves_gaps ? kNan : *nodata;
    return opened;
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
