// Reads windows through GDAL, in the order that suits the way in which the file is stored. For this folder's sources
// only.
#pragma once

#include <cstddef>
#include <vector>

#include "imagery/gdal/gdal_api.h"
#include "imagery/rasters/raster_info.h"

namespace delta::imagery {

GDALDataType gdal_type(PixelType type);
PixelType pixel_type(GDALRasterBandH band);

// Opens a file whose `unit`s will be read, with room in GDAL's, netCDF's and HDF5's caches for the blocks of all its
// bands. Without that, a block that holds many bands is decoded again for each of them.
GdalDataset open_for_decoding(const RasterInfo& info, Size unit);

// Whether the file says that its compression has changed the values.
bool is_lossy(GDALDatasetH dataset);

// Both give false if GDAL failed.
bool read_band(GDALRasterBandH band, const Window& window, GDALDataType type, void* values);
// `bands` count from 0. Their samples are interleaved.
bool read_bands(GDALDatasetH dataset, const std::vector<int>& bands, const Window& window, GDALDataType type,
                std::byte* pixels);

}  // namespace delta::imagery
