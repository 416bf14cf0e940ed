// Finds collars and holes of blank pixels, in a file that does not declare them as nodata.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/run_converter.h"
#include "imagery/scenes/scene.h"

namespace delta::imagery {

// Black is 0 in every band, and white is 255 in every band of bytes. In a lossy picture they are nearly so.
// Negative is any one value below 0 in every band, such as the -0.2 that scaling makes of Landsat's 0.
enum class Blank : uint8_t { black, white, negative };

// A region of blank pixels is fill if it is large, and the raster as a whole shows that such regions are no clipped
// shadows or clouds. Neither depends on the window that is read. Safe to use from several threads.
class BlankRegions {
 public:
  BlankRegions(Blank blank, std::shared_ptr<const Raster> raster, std::filesystem::path name,
               std::shared_ptr<RasterCache> cache);

  // Makes the window's fill invalid. Throws if a single band's zeros could as well be values.
  void hide(Pixels& pixels, const RunFindings& found) const;
  // Whether the file stores nothing for the window, and the zeros that it then reads as are fill.
  bool hides_unstored(const Window& window) const;

 private:
  class Neighbourhood;
  enum class Rim { mostly, throughout };

  Block large_regions_in(const Window& square) const;
  bool may_be_in(const Pixels& pixels, const RunFindings& found) const;
  // Whether large regions are fill. The first call samples the raster.
  bool are_fill() const;
  bool look_like_fill() const;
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

// One for each kind of blank that may be fill in a raster without a mask. `first` is its first band.
std::vector<std::shared_ptr<const BlankRegions>> blank_regions_of(const std::shared_ptr<const Raster>& raster,
                                                                  const BandInfo& first, bool is_nodata_given,
                                                                  const std::filesystem::path& name,
                                                                  const std::shared_ptr<RasterCache>& cache);

}  // namespace delta::imagery
