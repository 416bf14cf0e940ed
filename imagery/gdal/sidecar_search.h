// Keeps GDAL from listing a folder for each file that it opens there, which makes a batch's work grow with its square.
#pragma once

#include <filesystem>

#include "imagery/gdal/gdal_api.h"

namespace delta::imagery {

// While the result lives, GDAL asks for the file's sidecars by name. That finds them only in the usual spellings, so a
// file with a sidecar in another case (SCENE.TIF and scene.tfw) still has its folder listed.
[[nodiscard]] CPLConfigOptionSetter find_sidecars_by_name(const std::filesystem::path& file);
// The same for the sources of a VRT, which GDAL opens as it reads them.
[[nodiscard]] CPLConfigOptionSetter find_sources_sidecars_by_name(GDALDatasetH dataset);

}  // namespace delta::imagery
