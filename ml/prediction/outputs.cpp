#include "ml/prediction/outputs.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <string>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/wording.h"
#include "imagery/labels.h"
#include "imagery/scene.h"
#include "ml/data/dataset.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

std::string name_of_model(const fs::path& model) {
  std::error_code problem;
  if (!fs::is_directory(model, problem)) return model.stem().string();
  return (is_nasa_format(model) ? identity_of(model).stem() : identity_of(model).filename()).string();
}

void check_destination(const fs::path& output, int64_t images) {
  imagery::check_local_path(output);
  const std::string extension = lower_case(output.extension().string());
  const bool vector = extension == ".gpkg" || extension == ".shp" || extension == ".geojson";
  if (!vector && !imagery::has_raster_extension(output)) return;
  if (extension != ".tif" && extension != ".tiff") {
    throw Error(fmt::format("cannot write '{}': delta writes GeoTIFF only", output.string()),
                "end the name in .tif; GDAL and QGIS can convert that");
  }
  if (images > 1) {
    throw Error(fmt::format("'{}' is one file, but there are {}", output.string(), count_of(images, "image")),
                "name a folder, or join the images with gdalbuildvrt to get one map");
  }
}

fs::path destination_for(const imagery::FoundFile& image, const fs::path& output, const std::string& suffix) {
  if (imagery::has_raster_extension(output)) return output;
  return output / image.relative.parent_path() / (image.relative.stem().string() + suffix + ".tif");
}

void check_clashes(const std::vector<ClassifyJob>& jobs, const fs::path& model, std::set<fs::path> inputs = {}) {
  inputs.insert(identity_of(model));
  for (const ClassifyJob& job : jobs) inputs.insert(identity_of(job.image.path));
  for (const ClassifyJob& job : jobs) {
    if (lower_case(job.image.path.extension().string()) != ".vrt") continue;
    for (const fs::path& source : imagery::files_behind(job.image.read_info())) inputs.insert(identity_of(source));
  }
  std::map<fs::path, std::string> contents;
  const auto claim = [&](const fs::path& output, const std::string& content) {
    if (inputs.contains(identity_of(output))) {
      throw Error(fmt::format("{} would replace '{}', which is an input", content, output.string()),
                  "name another output");
    }
    if (const auto [earlier, is_new] = contents.emplace(identity_of(output), content); !is_new) {
      throw Error(fmt::format("{} and {} would both be written to '{}'", earlier->second, content, output.string()),
                  "name different outputs, keep their folders apart with --basedir, or classify them in separate runs");
    }
  };
  for (const ClassifyJob& job : jobs) {
    for (const OutputRaster& raster : job.rasters) {
      claim(raster.path, fmt::format("the {} of '{}'",
                                     &raster == job.rasters.data()          ? "map"
                                     : raster.encoding == Encoding::outputs ? "probabilities"
                                                                            : "errors",
                                     job.image.path.string()));
    }
  }
}

void add_probabilities(const imagery::FoundFile& image, const OutputRequest& request, ClassifyJob& job) {
  if (request.probabilities.empty()) return;
  job.rasters.push_back({destination_for(image, request.probabilities, "_probabilities"), Encoding::outputs});
}

fs::path nasa_folder_for(const fs::path& image, const NasaOutputRequest& request) {
  if (request.base_folder.empty()) return request.folder;
  const auto full = [](const fs::path& path) { return fs::absolute(path).lexically_normal(); };
  const fs::path below = full(image).lexically_relative(full(request.base_folder)).parent_path();
  return below.empty() || *below.begin() == ".." ? request.folder : request.folder / below;
}

}  // namespace

std::vector<ClassifyJob> plan_outputs(const imagery::FoundFiles& images, const OutputRequest& request) {
  check_destination(request.map, std::ssize(images.files));
  check_destination(request.probabilities, std::ssize(images.files));
  const std::string map_suffix = request.map.empty() ? "_" + name_of_model(request.model) : "";
  std::vector<ClassifyJob> jobs;
  for (const imagery::FoundFile& image : images.files) {
    jobs.push_back({image, {{destination_for(image, request.map, map_suffix)}}});
    add_probabilities(image, request, jobs.back());
  }
  check_clashes(jobs, request.model);
  for (const ClassifyJob& job : jobs) {
    for (const OutputRaster& raster : job.rasters) check_output(raster.path, request.overwrite);
  }
  return jobs;
}

std::vector<ClassifyJob> plan_nasa_outputs(const imagery::FoundFiles& images, const NasaOutputRequest& request,
                                           const Dataset* labelled) {
  imagery::check_local_path(request.folder);
  check_destination(request.own.probabilities, std::ssize(images.files));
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
    add_probabilities(image, request.own, job);
    if (!labelled_images.contains(image.path)) continue;
    if (request.error) job.rasters.push_back({folder / ("error_" + name + ".tiff"), Encoding::error});
    if (request.absolute_error)
      job.rasters.push_back({folder / ("error_abs_" + name + ".tiff"), Encoding::absolute_error});
    if (request.confusion) job.confusion = folder / ("confusion_" + name + ".pdf");
  }
  check_clashes(jobs, request.own.model, std::move(labels));
  for (const ClassifyJob& job : jobs) {
    for (const OutputRaster& raster : job.rasters) {
      check_output(raster.path, request.own.overwrite || raster.encoding != Encoding::outputs);
    }
    if (!job.confusion.empty()) check_output(job.confusion, true);
  }
  return jobs;
}

fs::path results_file_of(const fs::path& model) { return name_of_model(model) + "_results.txt"; }

bool is_nasa_format(const fs::path& model) {
  std::error_code unreachable;
  const std::string extension = lower_case(model.extension().string());
  return extension == ".h5" || extension == ".savedmodel" || fs::exists(model / "saved_model.pb", unreachable);
}

}  // namespace delta::ml
