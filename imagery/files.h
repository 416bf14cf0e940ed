// Finds the rasters that a file, folder, glob or list stands for.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "imagery/settings.h"

namespace delta::imagery {

struct FoundFile {
  std::filesystem::path path;
  std::filesystem::path relative;  // to the deepest folder that holds all that was named
};

struct FoundFiles {
  std::vector<FoundFile> files;  // in the order named; those of one folder or glob are sorted
  bool listed = true;            // each was named by itself
  std::string extension;         // as selected
};

// Folders are searched to any depth, passing over hidden files and sidecars. Whatever is named must give a file.
FoundFiles find_files(const FileSelection& selection);

// By the extension alone, in any case.
bool has_raster_extension(const std::filesystem::path& path);

// Refuses URLs and GDAL's virtual file systems.
void check_local_path(const std::filesystem::path& path);

}  // namespace delta::imagery
