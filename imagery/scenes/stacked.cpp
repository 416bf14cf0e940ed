// A composite whose bands come from several rasters on one grid.
#include <algorithm>
#include <cmath>
#include <functional>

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

void read_stack(const std::vector<OpenLayer>& layers, int64_t bands, const Window& window, Pixels& pixels) {
  clear_pixels(window, bands, pixels);
  std::vector<uint8_t> has_needed(window.area(), 1);
  int64_t fewest_valid = window.area();
  Pixels own;
  for (const OpenLayer& layer : layers) {
    layer.scene.read(window, own);
    pixels.not_finite = std::max(pixels.not_finite, own.not_finite);
    const int64_t count = std::ssize(layer.places);
    const float stand_in = layer.stand_in.value_or(0);
    for (int64_t band = 0; band < count; ++band) {
      float* to = &pixels.values[layer.places[band]];
      for (int64_t pixel = 0; pixel < window.area(); ++pixel) {
        to[pixel * bands] = own.valid[pixel] != 0 ? own.values[pixel * count + band] : stand_in;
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

bool is_surely_invalid(const std::vector<OpenLayer>& layers, const Window& window) {
  bool are_all_invalid = true;
  for (const OpenLayer& layer : layers) {
    const bool is_invalid = layer.scene.surely_invalid(window);
    if (is_invalid && !layer.stand_in) return true;
    are_all_invalid = are_all_invalid && is_invalid;
  }
  return are_all_invalid;
}

struct Stack {
  std::vector<StackLayer> layers;  // without their rasters, which are the composite's parts
  bool is_of_band_files;
  std::vector<std::pair<size_t, int>> origins;  // of each band of the stack: its layer, and its index there

  PixelReader operator()(const Composite::Parts& parts, const BandRequest& request) const {
    std::vector<OpenLayer> opened;
    for (size_t index = 0; index < layers.size(); ++index) {
      std::vector<int> own;
      std::vector<int64_t> places;
      for (int64_t place = 0; place < std::ssize(request.bands); ++place) {
        if (origins[request.bands[place]].first != index) continue;
        own.push_back(origins[request.bands[place]].second);
        places.push_back(place);
      }
      if (!own.empty()) opened.push_back(open_layer(layers[index], parts[index], own, places, request));
    }
    return {std::bind_front(read_stack, opened, std::ssize(request.bands)), std::bind_front(is_surely_invalid, opened),
            std::ranges::any_of(opened, &Scene::declares_validity, &OpenLayer::scene)};
  }

  OpenLayer open_layer(const StackLayer& layer, const RasterInfo& raster, const std::vector<int>& bands,
                       const std::vector<int64_t>& places, const BandRequest& request) const {
    const ValidityRules& rules = request.rules;
    const BandInfo& band = raster.bands[bands[0]];
    ValidityRules own{layer.nodata_value.value_or(rules.nodata_value), layer.nodata_rule.value_or(rules.nodata_rule),
                      layer.alpha};
    const bool is_unsigned = band.type == PixelType::uint8 || band.type == PixelType::uint16;
    // No sensor gives 0 in all of its 16-bit bands, and a band alone cannot tell that from a shadow.
    if (is_of_band_files && request.bands.size() > 1 && band.type == PixelType::uint16 && !scaled_nodata(band, {}) &&
        own.nodata_value.source == NodataValue::Source::file)
      own.nodata_value = {NodataValue::Source::given, 0};
    OpenLayer opened{Scene(raster, bands, own, request.cache), places};
    if (layer.fills) opened.stand_in = NAN;
    if (!is_of_band_files || rules.nodata_rule == NodataRule::any) return opened;
    // One band at 0 in a shadow leaves a pixel valid. A nodata value such as -9999 is no value to give a network.
    const std::optional<float> nodata = scaled_nodata(band, own.nodata_value);
    opened.leaves_gaps =
        own.nodata_rule == NodataRule::any || !is_unsigned || !nodata || !is_also_a_value(band, *nodata);
    opened.stand_in = opened.leaves_gaps ? NAN : *nodata;
    return opened;
  }
};

RasterInfo make_stack(std::vector<StackLayer> layers, bool is_of_band_files) {
  Composite::Parts parts;
  for (StackLayer& layer : layers) parts.push_back(std::move(layer.raster));
  Stack stack{std::move(layers), is_of_band_files};
  std::vector<BandInfo> stack_bands;
  // The bands that are only read by name come last, so that the others are numbered without gaps.
  for (const bool by_name_only : {false, true}) {
    for (size_t index = 0; index < parts.size(); ++index) {
      const std::vector<BandInfo> bands = described_like(parts[index]).bands;
      for (const int band : stack.layers[index].bands) {
        if (bands[band].by_name_only != by_name_only) continue;
        stack_bands.emplace_back(bands[band]).tagged_alpha = false;
        stack.origins.emplace_back(index, band);
      }
    }
  }
  RasterInfo info = composite_of(std::move(parts), std::move(stack));
  info.bands = std::move(stack_bands);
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
