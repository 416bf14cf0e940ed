#include "imagery/scenes/pixel_size.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/log.h"
#include "imagery/grids/georeference.h"
#include "imagery/scenes/ground.h"

namespace delta::imagery {
namespace {

std::optional<double> size_for_model(const Grid& grid, const std::filesystem::path& name, double trained) {
  const double own = grid.georeference.pixel_size;
  if (own <= 0 || trained <= 0 || !are_far_apart(own, trained)) return std::nullopt;
  const std::string sizes = fmt::format(
      "'{}' has pixels of {:.3g} m on the ground, but the model was trained on {:.3g} m", name.string(), own, trained);
  // Enlarging adds no detail, and multiplies the work.
  constexpr double kMostEnlargedUnasked = 4;
  // The model may have learnt from the same zoom level of a web map, and know only its nominal size.
  const Transform& transform = grid.georeference.transform.value();
  const bool agrees_in_units = !are_far_apart(std::hypot(transform[1], transform[4]), trained);
  if (own > kMostEnlargedUnasked * trained || agrees_in_units) {
    throw Error(sizes,
                "a network knows things by their size in pixels. Add --resample to bring the image to the model's "
                "size, or --set dataset.images.pixel_size=file to take it as it is");
  }
  log::note_first<Grid>(sizes + ", so it is resampled to that [images.pixel_size]");
  return trained;
}

}  // namespace

bool are_far_apart(double pixel_size, double other) {
  constexpr double kLeastRatio = 1.8;
  return std::max(pixel_size / other, other / pixel_size) >= kLeastRatio;
}

Grid at_wanted_pixel_size(const Grid& grid, const std::filesystem::path& name, const ImageSettings& settings) {
  std::optional<double> wanted =
      settings.reading.pixel_size ? settings.reading.pixel_size : settings.trained.pixel_size;
  if (!wanted) wanted = size_for_model(grid, name, settings.trained_pixel_size);
  if (!wanted || wanted == kOwnPixelSize) return grid;
  if (wanted == kModelsPixelSize) {
    throw Error("the images are to be resampled to the model's pixel size, but there is no model that knows one",
                "give images.pixel_size in metres");
  }
  const Grid own = grid.georeference.transform || !is_placed(grid.georeference) ? grid : utm_grid_around(grid);
  if (own.georeference.pixel_size <= 0) {
    throw Error(
        fmt::format("'{}' has no CRS that says how large its pixels are, so it cannot be resampled to pixels of {:g} m",
                    name.string(), *wanted),
        "georeference it, or set images.pixel_size: file");
  }
  const double factor = *wanted / own.georeference.pixel_size;
  constexpr double kSame = 0.02;
  if (factor * kMostEnlarged < 1) {
    throw Error(fmt::format("'{}' has pixels of {:.3g} m, over {} times the {:g} m that it is to be resampled to",
                            name.string(), own.georeference.pixel_size, kMostEnlarged, *wanted),
                "check images.pixel_size, which is in metres");
  }
  Grid resampled = std::abs(factor - 1) < kSame ? own : coarsened(own, factor);
  check_raster_size(name, resampled.size, 1);
  return resampled;
}

}  // namespace delta::imagery
