#include "imagery/vectors/area.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/collect.h"
#include "base/error.h"
#include "base/files/places.h"
#include "base/url_secrets.h"
#include "base/wording.h"
#include "imagery/grids/grid_mapping.h"
#include "imagery/vectors/vector_file.h"

namespace delta::imagery {
namespace {

constexpr const char* kImageField = "image";

bool has_image_field(const FeatureRequest& request) {
  const VectorLayer file = open_layer(request.path, request.settings.layer, request.layer_remedy);
  return std::ranges::count(field_names(file.layer), kImageField, lower_case) > 0;
}

// "/data/a/1.png", "data/a/1.png", "a/1.png" and "1.png"
std::set<std::filesystem::path> names_of_image(const std::filesystem::path& image) {
  const std::filesystem::path shown = without_url_secrets(image.string());
  std::set<std::filesystem::path> names = {shown.lexically_normal(), identity_of(image)};
  const std::filesystem::path place = absolute_place(shown).lexically_normal();
  std::filesystem::path tail;
  for (auto part = place.end(); part != place.begin();) {
    --part;
    tail = tail.empty() ? *part : *part / tail;
    names.insert(tail);
  }
  return names;
}

}  // namespace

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
  if (features_->crs.empty() && has_image_field(features_->request)) sort_by_image();
}

void Area::sort_by_image() {
  FeatureRequest request = features_->request;
  request.settings.field = kImageField;
  request.of_quantity = true;  // there may be any number of images
  const std::shared_ptr<const FeatureSet> named = read_features(request);
  if (named->values.empty()) return;
  const std::vector<std::filesystem::path> images = collect(named->values, [&](const std::string& name) {
    const std::filesystem::path path = name;
    const bool is_local = name.find("://") == std::string::npos && !name.starts_with("/vsi");
    if (is_local && path_exists(path)) return identity_of(path);
    if (is_local && path.is_absolute()) lost_image_ = name;
    return path.lexically_normal();
  });
  for (Shape& shape : named->shapes.near(named->shapes.extent())) {
    std::vector<Shape>& own = by_image_[shape.value == Shape::kNoValue ? std::filesystem::path() : images[shape.value]];
    own.push_back(std::move(shape));
  }
}

AreaOnGrid Area::on(const RasterInfo& image) const {
  if (by_image_.empty() || is_placed(image.georeference)) return AreaOnGrid({features_, image});
  // Its file name alone might be that of an image in another folder.
  if (!lost_image_.empty()) {
    throw Error(fmt::format("the area of interest '{}' has a polygon for the image '{}', which does not exist",
                            features_->path.string(), printable(lost_image_)),
                "correct its field `image`; the end of the path is enough, such as the file's name");
  }
  const auto own = std::make_shared<FeatureSet>();
  own->path = features_->path;
  std::set<std::filesystem::path> names = names_of_image(image.path);
  names.emplace();
  for (const std::filesystem::path& name : names) {
    const auto found = by_image_.find(name);
    if (found == by_image_.end()) continue;
    for (const Shape& shape : found->second) own->shapes.add(shape);
  }
  own->shapes.finish();
  return AreaOnGrid({own, image});
}

void Area::fail_to_touch(const RasterInfo& image) const {
  if (!by_image_.empty() && !is_placed(image.georeference)) {
    throw Error(fmt::format("the area of interest '{}' touches no image, such as '{}'", features_->path.string(),
                            image.path.string()),
                "its field `image` must hold the path or the file name of each polygon's image, or be empty");
  }
  throw Error("the area of interest touches no image: " + describe_miss(*features_, image),
              look_swapped(*features_, image) ? "its x and y look swapped: longitude comes first"
                                              : "check the area's CRS; a GeoJSON that names none is in degrees");
}

}  // namespace delta::imagery
