// An image as the network sees it: chosen bands as physical values, and which pixels are valid.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "imagery/rasters/band_choice.h"
#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

class BlankRegions;
class FillValues;
struct PixelReader;
class Raster;
class RasterCache;

struct Pixels {
  Window window;
  // (row, column, band); the fill where invalid. A valid pixel has NaN for a source or band that is missing there.
  std::vector<float> values;
  std::vector<uint8_t> valid;  // (row, column)
  int64_t not_finite = 0;      // pixels that are invalid for holding NaN or infinity
  bool has_gaps = false;       // NaN that the Scene has yet to settle; never so in what it gives

  void hide(int64_t pixel, int64_t bands) {
    valid[pixel] = 0;
    std::fill_n(&values[pixel * bands], bands, 0.0F);
  }
};

// Safe to read from several threads. Copies share their cached blocks.
class Scene {
 public:
  // `bands` are indices into the file's. An alpha band masks the pixels only if the rules say Alpha::mask.
  Scene(RasterInfo info, std::vector<int> bands, const ValidityRules& rules, const std::shared_ptr<RasterCache>& cache);

  const RasterInfo& info() const { return *info_; }
  const std::filesystem::path& path() const { return info_->path; }
  Size size() const { return info_->size; }
  const std::vector<int>& bands() const { return bands_; }
  int band_count() const { return static_cast<int>(bands_.size()); }

  // Makes the fill the nodata value in place of zero, if that is a number that a network can bear.
  void fill_with_nodata();

  // Whatever lies outside the scene is invalid. Reuses the buffers of `pixels`.
  void read(const Window& window, Pixels& pixels) const;

  // Whether it is known, without decoding, that no pixel of the window is valid.
  bool surely_invalid(const Window& window) const;
  // Whether the file or the rules have any way to mark a finite pixel as invalid, or say that none is.
  bool declares_validity() const;

 private:
  struct GapVerdict;

  void read_with_gaps(const Window& window, Pixels& pixels) const;
  void settle_gaps(Pixels& pixels) const;
  bool are_gaps_usual() const;
  void read_file(const Window& window, Pixels& pixels) const;
  void apply_mask(Pixels& pixels) const;

  std::shared_ptr<const RasterInfo> info_;
  std::vector<int> bands_;
  ValidityRules rules_;
  std::optional<int> alpha_;
  float fill_ = 0;
  std::shared_ptr<const Raster> raster_;  // the bands, then alpha
  std::shared_ptr<const Raster> mask_;
  std::shared_ptr<const PixelReader> reader_;  // in place of those two, for a composite
  std::shared_ptr<GapVerdict> gaps_;
  // These two are empty where nothing is to be guessed.
  std::shared_ptr<const FillValues> fill_values_;
  std::vector<std::shared_ptr<const BlankRegions>> blank_regions_;
};

// Looks at the alpha bands of a set of files: a mask is opaque nearly wherever it is not clear, and a spectral band is
// not. Stays automatic if no file has one.
Alpha judge_alpha(const std::vector<RasterInfo>& files, const std::shared_ptr<RasterCache>& cache);

// Reads the window in slices that fit a core's cache, and gives each to `use`, which may change it. `use` is called on
// several threads at once. The slices depend only on the scene and the window.
void read_in_slices(const Scene& scene, const Window& window, const std::function<void(Pixels&)>& use);

// Copies the pixels that both hold.
void copy_pixels(const Pixels& from, Pixels& to);

}  // namespace delta::imagery
