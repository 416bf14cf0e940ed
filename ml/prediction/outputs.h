// Names the files that classifying will write, and refuses those that would clash or destroy something.
#pragma once

#include <filesystem>
#include <vector>

#include "imagery/files.h"

namespace delta::ml {

// Each output is a file if it has a raster's extension, and else a folder in which the images' paths are mirrored.
struct OutputRequest {
  std::filesystem::path model;          // a file or a run folder
  std::filesystem::path map;            // empty for <image>_<model>.tif in the working directory
  std::filesystem::path probabilities;  // empty for none
  bool overwrite = false;
};

struct ClassifyJob {
  std::filesystem::path image;
  std::filesystem::path map;
  std::filesystem::path probabilities;  // empty for none
};

// Writes nothing.
std::vector<ClassifyJob> plan_outputs(const imagery::FoundFiles& images, const OutputRequest& request);

}  // namespace delta::ml
