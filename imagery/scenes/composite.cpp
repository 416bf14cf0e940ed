#include "imagery/scenes/composite.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "imagery/gdal/files_behind.h"
#include "imagery/rasters/raster.h"

namespace delta::imagery {
namespace {

// Reads `source`, and changes its pixels where they are.
PixelReader changing(const Scene& source, std::function<void(Pixels&)> change) {
  return {[source, change = std::move(change)](const Window& window, Pixels& pixels) {
            source.read(window, pixels);
            change(pixels);
          },
          std::bind_front(&Scene::surely_invalid, source), source.declares_validity()};
}

void hide_by_codes(const Scene& mask, const std::function<bool(int64_t)>& hides, Pixels& pixels) {
  Pixels codes;
  mask.read(pixels.window, codes);
  std::optional<float> last;
  bool is_hidden = false;
  for (size_t pixel = 0; pixel < pixels.valid.size(); ++pixel) {
    if (codes.valid[pixel] == 0) continue;
    if (codes.values[pixel] != last) is_hidden = hides(std::llround(std::clamp(codes.values[pixel], -1e18F, 1e18F)));
    last = codes.values[pixel];
    if (is_hidden) pixels.valid[pixel] = 0;
  }
}

PixelReader open_with_indices(const std::vector<BandPair>& indices, const Composite::Parts& parts,
                              const BandRequest& request) {
  std::vector<int> needed;
  const auto place_of = [&](int band) {
    if (std::ranges::count(needed, band) == 0) needed.push_back(band);
    return std::ranges::find(needed, band) - needed.begin();
  };
  // Among those that are read. The second is unset for a band that is only copied.
  std::vector<std::pair<int64_t, std::optional<int64_t>>> operands;
  for (const int band : request.bands) {
    const int64_t index = band - std::ssize(parts[0].bands);
    const int64_t first = place_of(index < 0 ? band : indices[index].first);
    operands.emplace_back(first, index < 0 ? std::nullopt : std::optional(place_of(indices[index].second)));
  }
  return changing({parts[0], needed, request.rules, request.cache}, [operands, read = needed.size()](Pixels& pixels) {
    std::vector<float> result(pixels.valid.size() * operands.size());
    float* to = result.data();
    for (size_t pixel = 0; pixel < pixels.valid.size(); ++pixel) {
      const float* from = &pixels.values[pixel * read];
      for (const auto& [first, second] : operands)
        *to++ = second ? normalised_difference(from[first], from[*second]) : from[first];
    }
    pixels.values = std::move(result);
  });
}

}  // namespace

RasterInfo described_like(const RasterInfo& part) {
  RasterInfo info{.path = part.path, .size = part.size, .bands = part.bands, .georeference = part.georeference};
  for (BandInfo& band : info.bands) {
    band.nodata_as_read = scaled_nodata(band, {});
    band.nodata.reset();
    band.is_scaled = band.is_scaled || band.scale != 1 || band.offset != 0;
    band.scale = 1;
    band.offset = 0;
  }
  return info;
}

RasterInfo composite_of(Composite::Parts parts, Composite::Open open) {
  RasterInfo info = described_like(parts.at(0));
  info.composite = std::make_shared<const Composite>(Composite{std::move(parts), std::move(open)});
  return info;
}

void clear_pixels(const Window& window, int64_t bands, Pixels& pixels) {
  pixels.window = window;
  pixels.not_finite = 0;
  pixels.has_gaps = false;
  pixels.values.assign(window.area() * bands, 0);
  pixels.valid.assign(window.area(), 0);
}

std::vector<std::filesystem::path> files_behind(const RasterInfo& info) {
  if (!info.composite) return files_behind(open_raster(info.source()));
  std::vector<std::filesystem::path> files;
  for (const RasterInfo& part : info.composite->parts) std::ranges::move(files_behind(part), std::back_inserter(files));
  return files;
}

RasterInfo masked(RasterInfo raster, RasterInfo mask, std::function<bool(int64_t)> hides, int band) {
  const auto open = [hides = std::move(hides), band](const Composite::Parts& parts, const BandRequest& request) {
    // A mask's nodata value is one of its codes, such as 0 in Sentinel-2's scene classes.
    const Scene codes(parts[1], {band}, {.nodata_value = {NodataValue::Source::none}}, request.cache);
    return changing(request.open(parts[0]), std::bind_front(hide_by_codes, codes, hides));
  };
  return composite_of({std::move(raster), std::move(mask)}, open);
}

RasterInfo recomputed(RasterInfo band, std::function<void(const Window&, std::span<float>)> change) {
  const auto open = [change = std::move(change)](const Composite::Parts& parts, const BandRequest& request) {
    return changing({parts[0], {0}, request.rules, request.cache},
                    [change, copies = request.bands.size()](Pixels& pixels) {
                      change(pixels.window, pixels.values);
                      // The band may have been chosen more than once.
                      pixels.values.resize(pixels.valid.size() * copies);
                      for (size_t at = pixels.values.size(); copies > 1 && at-- > 0;)
                        pixels.values[at] = pixels.values[at / copies];
                    });
  };
  RasterInfo info = composite_of({std::move(band)}, open);
  info.bands = {{.name = info.bands[0].name, .type = PixelType::float32}};
  return info;
}

// Reflectance can be a little below 0, which would put the ratio anywhere. NaN, for a missing source, stays.
float normalised_difference(float first, float second) {
  return first + second == 0 ? 0 : std::clamp((first - second) / (first + second), -1.0F, 1.0F);
}

RasterInfo with_indices(RasterInfo raster, const std::vector<BandPair>& indices) {
  RasterInfo info = composite_of({std::move(raster)}, std::bind_front(open_with_indices, indices));
  for (const BandPair& index : indices) info.bands.push_back({.name = index.name, .type = PixelType::float32});
  return info;
}

}  // namespace delta::imagery
