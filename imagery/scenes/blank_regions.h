// Finds collars and holes of blank pixels, in a file that does not declare them as nodata.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/scene.h"

namespace delta::imagery {

// Black is 0 in every band, and white is 255 in every band of bytes. In a lossy picture they are nearly so.
// Negative is any one value below 0 in every band, such as the -0.2 that scaling makes of Landsat's 0.
enum class Blank : uint8_t { black, white, negative };

// Resampling mixes fill such as -9999 into the pixels along its rim, which then lie below this in every band.
inline constexpr float kMixedWithFill = -50;

// A region of blank pixels is fill if it is large, and the raster as a whole shows that such regions are no clipped
// shadows or clouds. Neither depends on the window that is read. Safe to use from several threads.
class BlankRegions {
 public:
  BlankRegions(Blank blank, std::shared_ptr<const Raster> raster, std::filesystem::path name,
               std::shared_ptr<RasterCache> cache);

  // Makes the window's fill invalid. Throws if a single band's zeros could as well be values.
  void hide(Pixels& pixels) const;
  // Whether large regions are fill. The first call samples the raster.
  bool are_fill() const;

 private:
  class Neighbourhood;
  enum class Rim { mostly, throughout };

  Block large_regions_in(const Window& square) const;
  bool has_blank_near(const Window& window) const;
  bool judge() const;
  bool fills_a_corner() const;
  bool has_abrupt_rims(Rim rim) const;
  bool is_never_a_value() const;

  Blank blank_;
  std::shared_ptr<const Raster> raster_;
  std::filesystem::path name_;
  std::shared_ptr<RasterCache> cache_;
  uint64_t id_ = new_raster_id();
  mutable std::mutex mutex_;
  mutable std::optional<bool> verdict_;
};

}  // namespace delta::imagery
