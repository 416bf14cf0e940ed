// Refuses outputs that would replace an input, or one another.
#pragma once

#include <filesystem>
#include <vector>

#include "workflows/mapping/map_job.h"

namespace delta::ml {

// What no output may replace, besides the images that are mapped.
struct ProtectedInputs {
  std::vector<std::filesystem::path> files;
  // The data that the config names, whether this command reads it or not.
  std::vector<imagery::FileSelection> images;
  std::vector<imagery::FileSelection> labels;
};

// `areas` is the table of all images, or empty.
void check_clashes(const std::vector<MapJob>& jobs, const std::filesystem::path& areas, const ProtectedInputs& named);

}  // namespace delta::ml
