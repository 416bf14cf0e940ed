// Reads one named image as the user says: a raster, chosen subdatasets or a product, with their scale, units and names.
#pragma once

#include <filesystem>

#include "imagery/rasters/raster_info.h"
#include "imagery/rasters/settings.h"

namespace delta::imagery {

// `trained` is what a model was trained with. It gives way to `given`, and to what a file says of itself.
RasterInfo read_image(const std::filesystem::path& path, ImageType type, const Reading& given, const Reading& trained);

// For the whole scene, once it is put together. `chosen` are the bands that the config chooses.
void name_bands(RasterInfo& scene, const Reading& given, const Reading& trained, const std::vector<BandChoice>& chosen);

}  // namespace delta::imagery
