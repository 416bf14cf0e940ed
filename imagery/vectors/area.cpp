#include "imagery/vectors/area.h"

#include <fmt/core.h>

#include "base/error.h"

namespace delta::imagery {

void AreaOnGrid::mask(const Window& window, std::vector<uint8_t>& inside) const {
  std::vector<int64_t> canvas(window.area());
  burner_.burn(
      window, [](const Shape&) { return 1; }, canvas);
  inside.assign(canvas.begin(), canvas.end());
}

Area::Area(const std::filesystem::path& path, const std::string& layer) {
  bool is_new = false;
  features_ =
      read_features({.path = path,
                     .settings = {.layer = layer},
                     .layer_remedy = "save the area as a file of its own; for labels, labels.aoi_layer chooses one"},
                    &is_new);
  if (features_->polygons == 0 || features_->lines_and_points > 0) {
    throw Error(fmt::format("the area of interest '{}' holds {}", path.string(),
                            features_->lines_and_points > 0 ? "lines or points" : "no polygon"),
                "give a file of polygons only");
  }
  if (is_new) report_faults({features_}, "");
}

void Area::fail_to_touch(const RasterInfo& image) const {
  throw Error("the area of interest touches no image: " + describe_miss(*features_, image),
              look_swapped(*features_, image) ? "its x and y look swapped: longitude comes first"
                                              : "check the area's CRS; a GeoJSON that names none is in degrees");
}

}  // namespace delta::imagery
