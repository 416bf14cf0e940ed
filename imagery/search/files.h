// Finds the rasters that a file, folder, glob or list stands for.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

struct FoundFile {
  // Of a scene that is put together from several files, these are only its name.
  std::filesystem::path path;
  std::filesystem::path relative;  // to the deepest folder that holds all that was named
  // Empty for a file that is read as it is.
  std::function<RasterInfo()> assemble;
  // A mosaic or a stack of sources, whose name says nothing of which labels are its own.
  bool is_joined = false;

  RasterInfo read_info() const { return assemble ? assemble() : read_raster_info(path); }
};

struct FoundFiles {
  std::vector<FoundFile> files;  // in the order named; those of one folder or glob are sorted
  bool listed = true;            // each was named by itself
  std::string extension;         // as selected
};

// Folders are searched to any depth, passing over hidden files and sidecars. A product counts as one file, and any
// other archive that is named as a folder. Whatever is named must give a file.
FoundFiles find_files(const FileSelection& selection);
// As find_files(), but a name that gives no file, or a folder that cannot be listed, is kept as a file whose
// read_info() throws the fault. Throws if nothing else is found.
FoundFiles find_batch_files(const FileSelection& selection);

// "a.tif, b.tif, c.tif, d.tif and 3 more", for these of the files.
std::string name_some(const FoundFiles& found, const std::vector<size_t>& indices);

// Refuses other URLs, and GDAL's virtual file systems.
void check_disk_or_bucket(const std::filesystem::path& path);

// Leaves out, with a note, each file that belongs to another of the files by its name and its ground, and is plainly no
// image beside that one. Files whose names differ only in their numbers are not opened.
void leave_out_companions(FoundFiles& found);

}  // namespace delta::imagery
