#include "imagery/scenes/composite.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "imagery/gdal/files_behind.h"
#include "imagery/rasters/raster.h"

namespace delta::imagery {
namespace {

using Change = std::function<void(Pixels&)>;

class ChangingReader final : public PixelReader {
 public:
  ChangingReader(Scene source, Change change) : source_(std::move(source)), change_(std::move(change)) {}

  void read(const Window& window, Pixels& pixels) const override {
    source_.read(window, pixels);
    change_(pixels);
  }
  bool surely_invalid(const Window& window) const override { return source_.surely_invalid(window); }
  bool declares_validity() const override { return source_.declares_validity(); }

 private:
  Scene source_;
  Change change_;
};

class Masked final : public Composite {
 public:
  Masked(RasterInfo raster, RasterInfo mask, std::function<bool(int64_t)> hides, int band)
      : raster_(std::move(raster)), mask_(std::move(mask)), hides_(std::move(hides)), band_(band) {}

  std::shared_ptr<const PixelReader> open(const std::vector<int>& bands, const ValidityRules& rules,
                                          const std::shared_ptr<RasterCache>& cache) const override {
    // A mask's nodata value is one of its codes, such as 0 in Sentinel-2's scene classes.
    const Scene mask(mask_, {band_}, {.nodata_value = {NodataValue::Source::none}}, cache);
    return std::make_shared<ChangingReader>(
        Scene(raster_, bands, rules, cache), [mask, hides = hides_](Pixels& pixels) {
          Pixels codes;
          mask.read(pixels.window, codes);
          std::optional<float> last;
          bool is_hidden = false;
          for (size_t pixel = 0; pixel < pixels.valid.size(); ++pixel) {
            if (codes.valid[pixel] == 0) continue;
            if (codes.values[pixel] != last)
              is_hidden = hides(std::llround(std::clamp(codes.values[pixel], -1e18F, 1e18F)));
            last = codes.values[pixel];
            if (is_hidden) pixels.valid[pixel] = 0;
          }
        });
  }
  std::vector<const RasterInfo*> parts() const override { return {&raster_, &mask_}; }

 private:
  RasterInfo raster_;
  RasterInfo mask_;
  std::function<bool(int64_t)> hides_;
  int band_;
};

class Recomputed final : public Composite {
 public:
  Recomputed(RasterInfo band, std::function<void(const Window&, std::span<float>)> change)
      : band_(std::move(band)), change_(std::move(change)) {}

  std::shared_ptr<const PixelReader> open(const std::vector<int>& bands, const ValidityRules& rules,
                                          const std::shared_ptr<RasterCache>& cache) const override {
    return std::make_shared<ChangingReader>(Scene(band_, {0}, rules, cache),
                                            [change = change_, copies = bands.size()](Pixels& pixels) {
                                              change(pixels.window, pixels.values);
                                              // The band may have been chosen more than once.
                                              pixels.values.resize(pixels.valid.size() * copies);
                                              for (size_t at = pixels.values.size(); copies > 1 && at-- > 0;)
                                                pixels.values[at] = pixels.values[at / copies];
                                            });
  }
  std::vector<const RasterInfo*> parts() const override { return {&band_}; }

 private:
  RasterInfo band_;
  std::function<void(const Window&, std::span<float>)> change_;
};

// Reflectance can be a little below 0, which would put the ratio anywhere. NaN, for a missing source, stays.
float normalised_difference(float first, float second) {
  return first + second == 0 ? 0 : std::clamp((first - second) / (first + second), -1.0F, 1.0F);
}

class Indexed final : public Composite {
 public:
  Indexed(RasterInfo raster, std::vector<BandPair> indices)
      : raster_(std::move(raster)), indices_(std::move(indices)) {}

  std::shared_ptr<const PixelReader> open(const std::vector<int>& bands, const ValidityRules& rules,
                                          const std::shared_ptr<RasterCache>& cache) const override {
    std::vector<int> needed;
    const auto place_of = [&](int band) {
      if (std::ranges::count(needed, band) == 0) needed.push_back(band);
      return std::ranges::find(needed, band) - needed.begin();
    };
    // Among those that are read. The second is unset for a band that is only copied.
    std::vector<std::pair<int64_t, std::optional<int64_t>>> operands;
    for (const int band : bands) {
      const int64_t index = band - std::ssize(raster_.bands);
      const int64_t first = place_of(index < 0 ? band : indices_[index].first);
      operands.emplace_back(first, index < 0 ? std::nullopt : std::optional(place_of(indices_[index].second)));
    }
    return std::make_shared<ChangingReader>(
        Scene(raster_, needed, rules, cache), [operands, read = needed.size()](Pixels& pixels) {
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
  std::vector<const RasterInfo*> parts() const override { return {&raster_}; }

 private:
  RasterInfo raster_;
  std::vector<BandPair> indices_;
};

}  // namespace

RasterInfo described_like(const RasterInfo& part, std::shared_ptr<const Composite> composite) {
  RasterInfo info{.path = part.path, .size = part.size, .bands = part.bands, .georeference = part.georeference};
  for (BandInfo& band : info.bands) {
    band.nodata_as_read = scaled_nodata(band, {});
    band.nodata.reset();
    band.is_scaled = band.is_scaled || band.scale != 1 || band.offset != 0;
    band.scale = 1;
    band.offset = 0;
  }
  info.composite = std::move(composite);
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
  for (const RasterInfo* part : info.composite->parts())
    std::ranges::move(files_behind(*part), std::back_inserter(files));
  return files;
}

RasterInfo masked(RasterInfo raster, RasterInfo mask, std::function<bool(int64_t)> hides, int band) {
  RasterInfo info = described_like(raster, nullptr);
  info.composite = std::make_shared<Masked>(std::move(raster), std::move(mask), std::move(hides), band);
  return info;
}

RasterInfo recomputed(RasterInfo band, std::function<void(const Window&, std::span<float>)> change) {
  RasterInfo info = described_like(band, nullptr);
  info.bands = {{.name = band.bands[0].name, .type = PixelType::float32}};
  info.composite = std::make_shared<Recomputed>(std::move(band), std::move(change));
  return info;
}

RasterInfo with_indices(RasterInfo raster, std::vector<BandPair> indices) {
  RasterInfo info = described_like(raster, nullptr);
  for (const BandPair& index : indices) info.bands.push_back({.name = index.name, .type = PixelType::float32});
  info.composite = std::make_shared<Indexed>(std::move(raster), std::move(indices));
  return info;
}

}  // namespace delta::imagery
