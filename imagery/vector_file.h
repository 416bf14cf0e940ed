// Finds vector files, and opens the one layer of a file that is meant.
#pragma once

#include <filesystem>
#include <string>

#include "imagery/files.h"
#include "imagery/gdal_dataset.h"

namespace delta::imagery {

// Like find_files, but a folder without rasters gives its vector files, and a Shapefile's companions are passed over.
FoundFiles find_label_files(const FileSelection& selection);

// By the extension where that tells, and else by opening the file.
bool holds_vectors(const std::filesystem::path& path);

struct VectorLayer {
  GdalDataset dataset;
  void* layer = nullptr;  // an OGRLayerH of the dataset
  std::string name;
};

// The layers of an archive are those of all its vector files. `name` may be empty if only one has geometry;
// `remedy` says how to choose if not.
VectorLayer open_layer(const std::filesystem::path& path, const std::string& name, const std::string& remedy);

}  // namespace delta::imagery
