// Names the files that classifying will write, and refuses those that would clash or destroy something.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "workflows/mapping/provenance.h"

namespace delta::ml {

// What no output may replace, besides the images that are mapped.
struct ProtectedInputs {
  std::vector<std::filesystem::path> files;
  // The data that the config names, whether this command reads it or not.
  std::vector<imagery::FileSelection> images;
  std::vector<imagery::FileSelection> labels;
};

// Each output is a file if it has the extension of a raster or of vectors, and else a folder in which the images' paths
// are mirrored.
struct OutputRequest {
  std::string model_name;
  std::filesystem::path map;            // empty for <image>_<model>.tif in the working directory
  std::filesystem::path probabilities;  // empty for none, as are those below
  std::filesystem::path confidence;
  std::filesystem::path novelty;
  std::filesystem::path polygons;
  std::string polygon_format;  // their extension in a folder, without the dot; empty for gpkg
  std::filesystem::path quicklook;
  std::filesystem::path areas;  // one CSV file for all images
  // Optional: gives an image's map in place of `map`, and any further files.
  std::function<std::vector<OutputFile>(const std::filesystem::path& image)> named_files;
  ProtectedInputs inputs;
};

// Writes nothing. `log` takes up what dead runs of the same command have left, whose outputs are then no obstacle.
std::vector<MapJob> plan_outputs(const imagery::FoundFiles& images, const OutputRequest& request,
                                 const MapSettings& settings, BatchLog& log);

// Refuses outputs that would replace an input, or one another.
void check_clashes(const std::vector<MapJob>& jobs, const OutputRequest& request);

// Refuses to replace a file that may have been changed since delta wrote it.
void check_unchanged(const std::filesystem::path& path);

// A row for each class of each image that has areas; empty if none has.
std::string area_csv(const imagery::ClassTable& classes, std::span<const ImageOutcome> images);
}  // namespace delta::ml
