#include "workflows/mapping/outputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>

#include "base/error.h"
#include "base/files/atomic_file.h"
#include "base/files/output_guard.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/labels/labels.h"
#include "imagery/maps/seal.h"
#include "imagery/polygons/polygon_writer.h"
#include "imagery/scenes/composite.h"
#include "imagery/scenes/scene.h"
#include "imagery/search/pairing.h"
#include "imagery/search/stamp.h"
#include "imagery/vectors/vector_file.h"
#include "ml/data/dataset.h"
#include "workflows/mapping/area_table.h"
#include "workflows/mapping/batch_log.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

std::string extension_of(const fs::path& path) { return lower_case(path.extension().string()); }

std::string name_of_model(const fs::path& model) {
  if (!is_folder(model)) return model.stem().string();
  return (is_nasa_format(model) ? identity_of(model).stem() : identity_of(model).filename()).string();
}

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
  for (const fs::path& raster : {request.map, request.probabilities, request.confidence}) {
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

fs::path destination_for(const imagery::FoundFile& image, const fs::path& output, const std::string& ending) {
  return imagery::names_data_file(output) ? output
                                          : output / image.relative.parent_path() / (name_of_image(image) + ending);
}

// What a VRT or a mosaic reads cannot be told from its name.
void add_files_behind(const imagery::FoundFile& image, std::set<fs::path>& inputs) {
  std::error_code not_local;
  const fs::path& name = image.path;
  const bool is_plain_file =
      (is_bucket_url(name) ? imagery::has_raster_extension(name) : fs::is_regular_file(name, not_local)) &&
      !image.is_joined && extension_of(name) != ".vrt";
  if (is_plain_file || imagery::is_url(name)) return;
  try {
    for (const fs::path& source : imagery::files_behind(image.read_info())) inputs.insert(identity_of(source));
  } catch (const Error&) {
    // It is reported when its turn comes.
  }
}

// One name at a time, so that one which is missing hides no other. No server is asked, unless an output lies in a
// bucket.
std::vector<imagery::FoundFile> local_files_of(const imagery::FileSelection& selection, bool are_labels,
                                               bool in_buckets) {
  std::vector<imagery::FoundFile> files;
  const auto add = [&](std::vector<fs::path> names, const fs::path& list) {
    const imagery::FileSelection part{std::move(names), list, selection.extension, selection.type};
    try {
      std::ranges::move((are_labels ? imagery::find_label_files(part) : imagery::find_files(part)).files,
                        std::back_inserter(files));
    } catch (const Error&) {
      // Data that this command does not read need not be on this machine.
    }
  };
  for (const fs::path& name : selection.files) {
    if (!imagery::is_url(name) && (in_buckets || !is_bucket_url(name))) add({name}, {});
  }
  if (selection.file_list.empty() || (is_bucket_url(selection.file_list) && !in_buckets)) return files;
  add({}, selection.file_list);
  files.push_back({selection.file_list});
  return files;
}

void add_named_data(const OutputRequest& request, const std::set<fs::path>& outputs, std::set<fs::path>& inputs) {
  for (const bool are_labels : {false, true}) {
    for (const imagery::FileSelection& selection : are_labels ? request.named_labels : request.named_images) {
      for (const imagery::FoundFile& file :
           local_files_of(selection, are_labels, std::ranges::any_of(outputs, is_bucket_url))) {
        const fs::path identity = identity_of(file.path);
        // Earlier outputs are left out of the images, but a map may serve as labels.
        if (outputs.contains(identity) && (are_labels || !imagery::read_stamp(file.path))) inputs.insert(identity);
        if (extension_of(file.path) == ".vrt") add_files_behind(file, inputs);
      }
    }
  }
}

void check_clashes(const std::vector<ClassifyJob>& jobs, const OutputRequest& request, std::set<fs::path> inputs = {}) {
  inputs.insert(identity_of(request.model));
  if (!request.aoi.empty()) inputs.insert(identity_of(request.aoi));
  // Opening every image is slow, and an output that does not exist is no input.
  std::set<fs::path> existing;
  const auto look_for = [&](const fs::path& output) {
    if (is_file(output)) existing.insert(identity_of(output));
  };
  look_for(request.areas);
  for (const ClassifyJob& job : jobs) {
    for (const auto& [path, content] : job.outputs()) look_for(path);
  }
  if (!existing.empty()) add_named_data(request, existing, inputs);
  for (const ClassifyJob& job : jobs) {
    if (!job.image.is_joined) inputs.insert(identity_of(job.image.path));
    if (!existing.empty()) add_files_behind(job.image, inputs);
  }
  std::map<fs::path, std::string> contents;
  const auto claim = [&](const fs::path& output, const std::string& content) {
    const fs::path identity = identity_of(output);
    if (inputs.contains(identity)) {
      throw Error(fmt::format("{} would replace '{}', which is an input", content, output.string()),
                  "name another output");
    }
    if (const auto [earlier, is_new] = contents.emplace(identity, content); !is_new) {
      throw Error(fmt::format("{} and {} would both be written to '{}'", earlier->second, content, output.string()),
                  "name different outputs, keep their folders apart with --basedir, or classify them in separate runs");
    }
  };
  for (const ClassifyJob& job : jobs) {
    for (const auto& [path, content] : job.outputs())
      claim(path, fmt::format("the {} of '{}'", content, job.image.path.string()));
  }
  if (!request.areas.empty()) claim(request.areas, "the areas");
}

// Without `overwrite`, only the file that is there now may be replaced.
void check_replaceable_output(const fs::path& path, bool overwrite) {
  check_output(path, true);
  if (!overwrite) guard_output(path);
}

void check_own_output(const fs::path& path, const OutputRequest& request, const BatchLog* log) {
  const bool is_table = path == request.areas;
  const bool is_of_dead_run = log != nullptr && (is_table ? log->continues_dead_run() : log->wrote(path));
  if (request.overwrite || (!request.skip_existing && !is_of_dead_run)) return check_output(path, request.overwrite);
  check_replaceable_output(path, false);
  if (is_file(path) && !(is_table ? is_area_csv(path) : imagery::read_stamp(path).has_value())) {
    throw Error(fmt::format("'{}' exists already, and does not bear delta's stamp", path.string()),
                "add --overwrite to replace it, or name another");
  }
  if (is_table) check_unchanged(path);
}

// `job` is one of `jobs`.
bool may_write(const ClassifyJob& job, const std::vector<ClassifyJob>& jobs, Shard shard) {
  return shard.has(&job - jobs.data()) || splits_images(jobs, shard);
}

void look_for_dead_runs(const std::vector<ClassifyJob>& jobs, Shard shard, BatchLog& log) {
  for (const ClassifyJob& job : jobs) {
    if (may_write(job, jobs, shard)) log.look_beside(job);
  }
}

// All but the map.
void add_own_outputs(const imagery::FoundFile& image, const OutputRequest& request, ClassifyJob& job) {
  if (!request.probabilities.empty()) {
    job.rasters.push_back({destination_for(image, request.probabilities, "_probabilities.tif"), Encoding::outputs});
  }
  if (!request.confidence.empty()) {
    job.rasters.push_back({destination_for(image, request.confidence, "_confidence.tif"), Encoding::confidence});
  }
  if (!request.polygons.empty()) {
    job.polygons = destination_for(image, request.polygons, request.polygon_format == "geojson" ? ".geojson" : ".gpkg");
  }
  if (!request.quicklook.empty()) job.quicklook = destination_for(image, request.quicklook, "_quicklook.png");
}

fs::path nasa_folder_for(const fs::path& image, const NasaOutputRequest& request) {
  if (request.base_folder.empty()) return request.folder;
  const auto full = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
  const fs::path below = full(image).lexically_relative(full(request.base_folder)).parent_path();
  return below.empty() || *below.begin() == ".." ? request.folder : request.folder / below;
}

}  // namespace

std::vector<std::pair<fs::path, const char*>> ClassifyJob::outputs() const {
  std::vector<std::pair<fs::path, const char*>> files;
  for (const OutputRaster& raster : rasters) {
    files.emplace_back(raster.path, files.empty()                             ? "map"
                                    : raster.encoding == Encoding::outputs    ? "probabilities"
                                    : raster.encoding == Encoding::confidence ? "confidence"
                                                                              : "errors");
  }
  if (!confusion.empty()) files.emplace_back(confusion, "confusion matrix");
  if (!polygons.empty()) files.emplace_back(polygons, "polygons");
  if (!quicklook.empty()) files.emplace_back(quicklook, "quick-look");
  return files;
}

bool splits_images(const std::vector<ClassifyJob>& jobs, Shard shard) {
  return !jobs.empty() && std::ssize(jobs) < shard.count && !is_bucket_url(jobs[0].rasters[0].path);
}

void check_unchanged(const fs::path& path) {
  if (!is_file(path) || imagery::is_sealed(path)) return;
  throw Error(fmt::format("'{}' has to be made again, but may have been changed since delta wrote it", path.string()),
              "move it away, or add --overwrite to replace it; --skip-existing still keeps what is up to date");
}

std::vector<ClassifyJob> plan_outputs(const imagery::FoundFiles& images, const OutputRequest& request, BatchLog* log) {
  check_destinations(request, std::ssize(images.files));
  const std::string map_ending = (request.map.empty() ? "_" + name_of_model(request.model) : "") + ".tif";
  std::vector<ClassifyJob> jobs;
  for (const imagery::FoundFile& image : images.files) {
    jobs.push_back({image, {{destination_for(image, request.map, map_ending)}}});
    add_own_outputs(image, request, jobs.back());
  }
  check_clashes(jobs, request);
  if (log != nullptr) look_for_dead_runs(jobs, request.shard, *log);
  for (const ClassifyJob& job : jobs) {
    if (!may_write(job, jobs, request.shard)) continue;
    for (const auto& [path, content] : job.outputs()) check_own_output(path, request, log);
  }
  if (!request.areas.empty()) check_own_output(request.areas, request, log);
  return jobs;
}

std::vector<ClassifyJob> plan_nasa_outputs(const imagery::FoundFiles& images, const NasaOutputRequest& request,
                                           const Dataset* labelled, BatchLog& log) {
  imagery::check_disk_or_bucket(request.folder);
  check_destinations(request.own, std::ssize(images.files));
  std::set<fs::path> labelled_images;
  std::set<fs::path> labels;
  for (size_t index = 0; labelled != nullptr && index < labelled->scenes.size(); ++index) {
    labelled_images.insert(labelled->scenes[index].image->path());
    labels.insert(identity_of(labelled->scenes[index].labels->path()));
  }
  const std::string prefix = request.prefix.value_or(name_of_model(request.own.model) + "_");
  std::vector<ClassifyJob> jobs;
  for (const imagery::FoundFile& image : images.files) {
    const fs::path folder = nasa_folder_for(image.path, request);
    const std::string name = prefix + image.path.stem().string();
    ClassifyJob& job = jobs.emplace_back(ClassifyJob{image, {{folder / (name + ".tiff"), request.encoding}}});
    add_own_outputs(image, request.own, job);
    if (!labelled_images.contains(image.path)) continue;
    if (request.error) job.rasters.push_back({folder / ("error_" + name + ".tiff"), Encoding::error});
    if (request.absolute_error)
      job.rasters.push_back({folder / ("error_abs_" + name + ".tiff"), Encoding::absolute_error});
    if (request.confusion) job.confusion = folder / ("confusion_" + name + ".pdf");
  }
  check_clashes(jobs, request.own, std::move(labels));
  look_for_dead_runs(jobs, request.own.shard, log);
  for (const ClassifyJob& job : jobs) {
    if (!may_write(job, jobs, request.own.shard)) continue;
    for (const OutputRaster& raster : job.rasters) {
      const bool is_own = raster.encoding == Encoding::outputs || raster.encoding == Encoding::confidence;
      if (is_own) {
        check_own_output(raster.path, request.own, &log);
      } else if (request.own.skip_existing || log.wrote(raster.path)) {
        // It may be kept, with its edits.
        check_replaceable_output(raster.path, request.own.overwrite);
      } else {
        check_nasa_output(raster.path, request.own.overwrite);
      }
    }
    for (const fs::path& path : {job.polygons, job.quicklook}) {
      if (!path.empty()) check_own_output(path, request.own, &log);
    }
    if (!job.confusion.empty()) check_nasa_output(job.confusion, request.own.overwrite);
  }
  return jobs;
}

void check_nasa_output(const fs::path& path, bool overwrite) {
  check_replaceable_output(path, overwrite);
  if (overwrite || !is_file(path) || imagery::is_sealed(path)) return;
  throw Error(
      fmt::format("'{}' exists already, and delta did not write it or it may have been changed since", path.string()),
      "move it away, or add --overwrite to replace it");
}

fs::path results_file_of(const fs::path& model) { return name_of_model(model) + "_results.txt"; }

bool is_nasa_format(const fs::path& model) {
  const std::string extension = lower_case(model.extension().string());
  return extension == ".h5" || extension == ".savedmodel" || is_file(model / "saved_model.pb");
}

}  // namespace delta::ml
