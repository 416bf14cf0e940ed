#include "workflows/mapping/outputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/collect.h"
#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "cluster/shards/scene_share.h"
#include "imagery/gdal/locations.h"
#include "imagery/maps/seal.h"
#include "imagery/polygons/polygon_writer.h"
#include "imagery/search/stamp.h"
#include "ml/metrics/figure_table.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using imagery::extension_of;

constexpr std::string_view kAreaHeading = "image,value,name,pixels,area_m2,share\n";

// Without the endings of its formats, as in x.tar.gz, or a URL's query. Of a folder's name only .SAFE is an ending.
std::string name_of_image(const imagery::FoundFile& image) {
  std::error_code not_local;
  fs::path name = image.relative.filename();
  if (name.empty() || name == ".") name = identity_of(image.path).filename();
  if (fs::is_directory(image.path, not_local) && extension_of(name) != ".safe") return name.string();
  if (!fs::exists(image.path, not_local)) name = name.string().substr(0, name.string().find_first_of("?#"));
  name = name.stem();
  return (extension_of(name) == ".tar" || extension_of(name) == ".safe" ? name.stem() : name).string();
}

void check_destination(const fs::path& output, int64_t images, bool has_right_extension, const char* formats) {
  imagery::check_disk_or_bucket(output);
  if (!imagery::names_data_file(output)) return;
  if (!has_right_extension) {
    throw UsageError(fmt::format("cannot write '{}': delta writes {}", output.string(), formats),
                     "change the name's ending; GDAL and QGIS can convert the result");
  }
  if (images > 1) {
    throw Error(fmt::format("'{}' is one file, but there are {}", output.string(), count_of(images, "image")),
                "name a folder, or add --mosaic to get one map of neighbouring images");
  }
}

void check_destinations(const OutputRequest& request, int64_t images) {
  for (const fs::path& raster : {request.map, request.probabilities, request.confidence, request.novelty}) {
    check_destination(raster, images, extension_of(raster) == ".tif" || extension_of(raster) == ".tiff",
                      "rasters as GeoTIFF (.tif) only");
  }
  check_destination(request.polygons, images, imagery::names_polygon_file(request.polygons),
                    "polygons as GeoPackage (.gpkg) or GeoJSON (.geojson)");
  check_destination(request.quicklook, images, extension_of(request.quicklook) == ".png", "quick-looks as .png only");
  if (!request.polygon_format.empty() && imagery::names_data_file(request.polygons) &&
      (request.polygon_format == "gpkg") != (extension_of(request.polygons) == ".gpkg")) {
    throw UsageError(
        fmt::format("--polygon-format {} contradicts the name '{}'", request.polygon_format, request.polygons.string()),
        "it is needed only for a folder");
  }
  if (request.areas.empty()) return;
  imagery::check_disk_or_bucket(request.areas);
  if (extension_of(request.areas) == ".csv") return;
  throw UsageError(
      fmt::format("cannot write '{}': delta writes the areas of all images to one CSV file", request.areas.string()),
      "end the name in .csv");
}

MapJob job_for(const imagery::FoundFile& image, const OutputRequest& request) {
  MapJob job{image};
  const auto add = [&](Content content, const fs::path& output, const std::string& ending) {
    if (output.empty() && content != Content::map) return;
    const fs::path in_folder = output / image.relative.parent_path() / (name_of_image(image) + ending);
    job.files.push_back({imagery::names_data_file(output) ? output : in_folder, content});
  };
  if (request.named_files) {
    job.files = request.named_files(image.path);
  } else {
    add(Content::map, request.map, request.map.empty() ? "_" + request.model_name + ".tif" : ".tif");
  }
  add(Content::probabilities, request.probabilities, "_probabilities.tif");
  add(Content::confidence, request.confidence, "_confidence.tif");
  add(Content::novelty, request.novelty, "_novelty.tif");
  add(Content::polygons, request.polygons, request.polygon_format == "geojson" ? ".geojson" : ".gpkg");
  add(Content::quicklook, request.quicklook, "_quicklook.png");
  std::ranges::stable_sort(job.files, {}, &OutputFile::content);
  return job;
}

// For a file that may be kept or made again. Only the one that is there now may be replaced.
void check_continued_output(const fs::path& path, const std::function<bool()>& is_deltas) {
  check_output(path, true);
  guard_output(path);
  if (!is_file(path) || is_deltas()) return;
  throw Error(fmt::format("'{}' exists already, and does not bear delta's stamp", path.string()),
              "add --overwrite to replace it, or name another");
}

void check_file(const OutputFile& file, const MapSettings& settings, const BatchLog& log) {
  if (settings.overwrite || (!settings.skip_existing && !log.wrote(file.path)))
    return (file.replaces_own ? imagery::check_sealed_output : check_output)(file.path, settings.overwrite);
  check_continued_output(file.path, [&] { return file.replaces_own || imagery::read_stamp(file.path); });
}

void check_area_table(const fs::path& path, const MapSettings& settings, const BatchLog& log) {
  if (settings.overwrite || (!settings.skip_existing && !log.continues_dead_run()))
    return check_output(path, settings.overwrite);
  check_continued_output(path, [&] { return first_bytes_of(path, std::ssize(kAreaHeading)) == kAreaHeading; });
  check_unchanged(path);
}

}  // namespace

std::vector<MapJob> plan_outputs(const imagery::FoundFiles& images, const OutputRequest& request,
                                 const MapSettings& settings, BatchLog& log) {
  check_destinations(request, std::ssize(images.files));
  std::vector<MapJob> jobs = collect(images.files, [&](const auto& image) { return job_for(image, request); });
  check_clashes(jobs, request);
  // Other shards' outputs may exist.
  const std::vector<size_t> own = share_among_shards(settings.shard, jobs.size(), jobs.at(0).map()).own_scenes();
  for (const size_t index : own) log.look_beside(jobs[index]);
  for (const size_t index : own) {
    for (const OutputFile& file : jobs[index].files) check_file(file, settings, log);
  }
  if (!request.areas.empty()) check_area_table(request.areas, settings, log);
  return jobs;
}

void check_unchanged(const fs::path& path) {
  if (!is_file(path) || imagery::is_sealed(path)) return;
  throw Error(fmt::format("'{}' has to be made again, but may have been changed since delta wrote it", path.string()),
              "move it away, or add --overwrite to replace it; --skip-existing still keeps what is up to date");
}

std::string area_csv(const imagery::ClassTable& classes, std::span<const ImageOutcome> images) {
  // In quotes, a name such as 007 stays text for readers that tell the two apart.
  const auto text = [](const std::string& name) {
    const std::string cell = csv_cell(name);
    return cell.starts_with('"') ? cell : '"' + cell + '"';
  };
  std::string rows;
  for (const ImageOutcome& image : images) {
    for (size_t index = 0; image.areas && index < classes.size(); ++index) {
      const imagery::ClassAreas& areas = *image.areas;
      rows += fmt::format("{},{},{},{},{},{:.6f}\n", text(image.image), classes[index].value, text(classes[index].name),
                          areas.pixels[index],
                          areas.square_metres.empty() ? "" : fmt::format("{:.2f}", areas.square_metres[index]),
                          areas.share_of(index));
    }
  }
  return rows.empty() ? rows : std::string(kAreaHeading) + rows;
}

}  // namespace delta::ml
