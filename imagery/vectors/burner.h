// Draws the features of a vector file onto an image's pixels, with GDAL's rasteriser.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "imagery/grids/reprojection.h"
#include "imagery/rasters/raster_info.h"
#include "imagery/vectors/feature_set.h"

namespace delta::imagery {

// Always in the same squares of the image, so that no pixel depends on the window that is asked for. Safe to use from
// several threads.
class Burner {
 public:
  static constexpr int64_t kBlockSide = 256;

  // Features are in pixels if they say so, or if neither they nor the image have a place on the ground.
  Burner(std::shared_ptr<const FeatureSet> features, const RasterInfo& image);

  const FeatureSet& features() const { return *features_; }

  // Judged by bounding boxes.
  bool touches(const Window& window) const;

  // Sets the pixels of `canvas`, which holds the window, to what `ink` gives for the feature on top: the last in the
  // file of those that have a value, or else of the others. Pixels without a feature are left alone.
  void burn(const Window& window, const std::function<int64_t(const Shape&)>& ink, std::span<int64_t> canvas) const;

 private:
  std::vector<Shape> shapes_in_pixels(const Window& block) const;

  std::shared_ptr<const FeatureSet> features_;
  Size size_;
  CrsOnGrid placement_;
};

// The squares of Burner::kBlockSide that a window meets, as far as the image goes.
std::vector<Window> blocks_under(const Window& window, Size image);

// "the features of 'a.gpkg' span x ... in WGS 84, and 'b.tif' spans x ..."
std::string describe_miss(const FeatureSet& features, const RasterInfo& image);
// Whether they would touch the image if x and y changed places.
bool look_swapped(const FeatureSet& features, const RasterInfo& image);

}  // namespace delta::imagery
