#include "ml/prediction/outputs.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <string>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/wording.h"
#include "imagery/raster_info.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// The same for all names of one file, whether it exists yet or not.
fs::path identity_of(const fs::path& path) {
  std::error_code problem;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path), problem);
  return problem ? fs::absolute(path).lexically_normal() : resolved;
}

std::string name_of_model(const fs::path& model) {
  std::error_code problem;
  return (fs::is_directory(model, problem) ? identity_of(model).filename() : model.stem()).string();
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

void check_clashes(const std::vector<ClassifyJob>& jobs, const fs::path& model) {
  std::set<fs::path> inputs{identity_of(model)};
  for (const ClassifyJob& job : jobs) inputs.insert(identity_of(job.image));
  for (const ClassifyJob& job : jobs) {
    if (lower_case(job.image.extension().string()) != ".vrt") continue;
    for (const fs::path& source : imagery::files_behind(job.image)) inputs.insert(identity_of(source));
  }
  std::map<fs::path, std::string> contents;
  const auto claim = [&](const fs::path& output, const std::string& content) {
    if (inputs.contains(identity_of(output))) {
      throw Error(fmt::format("{} would replace '{}', which is an input", content, output.string()),
                  "name another output");
    }
    if (const auto [earlier, is_new] = contents.emplace(identity_of(output), content); !is_new) {
      throw Error(fmt::format("{} and {} would both be written to '{}'", earlier->second, content, output.string()),
                  "name different outputs, or classify the images in separate runs");
    }
  };
  for (const ClassifyJob& job : jobs) {
    claim(job.map, fmt::format("the map of '{}'", job.image.string()));
    if (!job.probabilities.empty())
      claim(job.probabilities, fmt::format("the probabilities of '{}'", job.image.string()));
  }
}

}  // namespace

std::vector<ClassifyJob> plan_outputs(const imagery::FoundFiles& images, const OutputRequest& request) {
  check_destination(request.map, std::ssize(images.files));
  check_destination(request.probabilities, std::ssize(images.files));
  const std::string map_suffix = request.map.empty() ? "_" + name_of_model(request.model) : "";
  std::vector<ClassifyJob> jobs;
  for (const imagery::FoundFile& image : images.files) {
    ClassifyJob& job = jobs.emplace_back(ClassifyJob{image.path, destination_for(image, request.map, map_suffix)});
    if (!request.probabilities.empty())
      job.probabilities = destination_for(image, request.probabilities, "_probabilities");
  }
  check_clashes(jobs, request.model);
  for (const ClassifyJob& job : jobs) {
    check_output(job.map, request.overwrite);
    if (!job.probabilities.empty()) check_output(job.probabilities, request.overwrite);
  }
  return jobs;
}

}  // namespace delta::ml
