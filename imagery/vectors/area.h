// An area of interest: the ground that the polygons of a vector file cover, in any CRS.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/vectors/burner.h"

namespace delta::imagery {

// An area as it lies on one image. Cheap to copy, and safe to use from several threads.
class AreaOnGrid {
 public:
  explicit AreaOnGrid(Burner burner) : burner_(std::move(burner)) {}

  // Judged by the polygons' bounding boxes: if this is false, no pixel of the window is inside.
  bool touches(const Window& window) const { return burner_.touches(window); }
  // Resizes `inside` to the window: 1 for the image's pixels whose centres lie in a polygon, and 0 for all others.
  void mask(const Window& window, std::vector<uint8_t>& inside) const;

 private:
  Burner burner_;
};

class Area {
 public:
  // Reads the file, which must hold polygons. `layer` is needed only if it has several.
  explicit Area(const std::filesystem::path& path, const std::string& layer = {});

  // Images without georeferencing all have the same coordinates, so there a polygon whose field `image` is filled in
  // lies only on the image of that path, or of a path that ends so.
  AreaOnGrid on(const RasterInfo& image) const;
  // The error for an area that touches none of the images, of which this is one. It gives both extents.
  [[noreturn]] void fail_to_touch(const RasterInfo& image) const;

 private:
  void sort_by_image();

  std::shared_ptr<const FeatureSet> features_;
  // Empty unless some polygon names its image. Those that name none are under the empty path.
  std::map<std::filesystem::path, std::vector<Shape>> by_image_;
  std::string lost_image_;  // a whole path that is named, and at which there is no file
};

}  // namespace delta::imagery
