#include "workflows/mapping/map_styles.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/files/places.h"
#include "base/log.h"
#include "cluster/shards/scene_share.h"
#include "imagery/gdal/locations.h"
#include "imagery/maps/style_file.h"
#include "imagery/scenes/composite.h"
#include "ml/novelty/novelty.h"

namespace delta::ml {
namespace {

using imagery::FileStyle;

// Over the training labels, but for their outliers. Empty for a model that does not know them.
imagery::Ramp quantity_ramp(const Units& units) {
  constexpr double kDeviations = 3;
  const double low = std::max(units.minimum, units.mean - kDeviations * units.deviation);
  const double high = std::min(units.maximum, units.mean + kDeviations * units.deviation);
  return low < high ? imagery::viridis_ramp(low, high) : imagery::Ramp();
}

// From the least that the likeliest class can have.
imagery::Ramp confidence_ramp(const Model& model) {
  const size_t rivals = model.output.targets.empty() ? std::max<size_t>(model.classes.size(), 2) : 2;
  return imagery::magma_ramp(1 / static_cast<double>(rivals), 1);
}

// Familiar ground is pale grey, so that colour means a warning.
imagery::Ramp novelty_ramp() {
  return {{0, 0xfafafa},
          {kFamiliar, 0xdcdcdc},
          {1.2 * kFamiliar, 0xfec44f},
          {2 * kFamiliar, 0xd95f0e},
          {3 * kFamiliar, 0x662506}};
}

// Empty for probabilities, reconstructions and NASA DELTA's outputs, which QGIS shows well enough.
FileStyle raster_style(const OutputFile& file, const Model& model) {
  if (file.encoding) return {};
  if (file.content == Content::confidence) return {.ramp = confidence_ramp(model)};
  if (file.content == Content::novelty) return {.ramp = novelty_ramp()};
  if (file.content != Content::map) return {};
  if (const Units* units = model.output.task->units()) return {.ramp = quantity_ramp(*units)};
  return {.raster_classes = model.classes};
}

// A GeoPackage holds its own. Of rasters that would share a style, the first gets it.
std::map<std::filesystem::path, FileStyle> styles_of(const MapJob& job, const Model& model) {
  std::map<std::filesystem::path, FileStyle> styles;
  for (const OutputFile& file : job.files) {
    const std::filesystem::path path = identity_of(imagery::style_file_of(file.path));
    if (file.is_raster()) styles.emplace(path, raster_style(file, model));
    if (file.content == Content::polygons && imagery::extension_of(file.path) != ".gpkg")
      styles[path].polygon_classes = model.classes;
  }
  return styles;
}

}  // namespace

void write_styles(const MapJob& job, const Model& model, const imagery::Scene& scene) try {
  std::map<std::filesystem::path, FileStyle> styles = styles_of(job, model);
  // QGIS would show a.jp2 in the style of its map a.tif.
  for (const std::filesystem::path& input : imagery::files_behind(scene.info())) {
    const auto shared = styles.extract(identity_of(imagery::style_file_of(input)));
    if (!shared || shared.mapped().is_empty()) continue;
    log::note_first<struct StyleOfInput>(
        fmt::format("No '{}' is written, since QGIS would also show '{}' in that style; name the output otherwise",
                    shared.key().filename().string(), input.filename().string()));
  }
  for (const auto& [path, style] : styles) {
    if (imagery::update_style_file(path, style) || style.is_empty()) continue;
    log::note_first<struct OwnStyle>(
        fmt::format("'{}' is your own style, so it is kept; remove it to get delta's", path.string()));
  }
} catch (const Error& error) {
  throw WriteFailure(error);
}

}  // namespace delta::ml
