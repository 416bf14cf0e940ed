// Keeps GDAL from listing a folder for each file that it opens there, which makes a batch's work grow with its square.
#pragma once

#include <filesystem>

#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {

// While this lives, GDAL asks for the file's sidecars by name. That finds them only in the usual spellings, so a file
// with a sidecar in another case (SCENE.TIF and scene.tfw) still has its folder listed.
class SidecarSearch {
 public:
  explicit SidecarSearch(const std::filesystem::path& file);
  // For the sources of a VRT, which GDAL opens as it reads them.
  static SidecarSearch for_sources_of(const GdalDataset& dataset);
  ~SidecarSearch();
  SidecarSearch(const SidecarSearch&) = delete;
  SidecarSearch& operator=(const SidecarSearch&) = delete;

 private:
  explicit SidecarSearch(bool is_by_name);

  bool is_by_name_;
};

}  // namespace delta::imagery
