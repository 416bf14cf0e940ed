// Finds the files that hold labels, whether as rasters or as vectors.
#pragma once

#include "imagery/search/files.h"

namespace delta::imagery {

// Like find_files, but a folder without rasters gives its vector files, and a Shapefile's companions are passed over.
FoundFiles find_label_files(const FileSelection& selection);

}  // namespace delta::imagery
