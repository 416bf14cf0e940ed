// Makes and reads small rasters through GDAL itself, so that tests do not rest on delta's own readers and writers.
#pragma once

#include <gdal.h>
#include <ogr_srs_api.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "imagery/gdal/gdal_dataset.h"

namespace delta::testing {

inline constexpr std::array<double, 6> kUtmGrid{500'000, 10, 0, 4'000'000, 0, -10};

struct RasterRecipe {
  int rows = 8;
  int columns = 8;
  int bands = 1;
  GDALDataType type = GDT_Byte;
  std::function<double(int row, int column, int band)> value;  // nothing is written without it
  std::optional<double> nodata;
  std::vector<std::string> band_names;
  std::vector<uint32_t> palette;
  std::optional<std::array<double, 6>> transform;
  std::string crs;
  std::string driver = "GTiff";
  std::vector<const char*> options;
  std::function<void(GDALDatasetH)> adjust;  // before the file is written
};

inline void describe_raster(GDALDatasetH dataset, RasterRecipe recipe) {
  for (int index = 0; index < recipe.bands; ++index) {
    GDALRasterBandH band = GDALGetRasterBand(dataset, index + 1);
    if (recipe.nodata) GDALSetRasterNoDataValue(band, *recipe.nodata);
    if (!recipe.band_names.empty()) GDALSetDescription(band, recipe.band_names[index].c_str());
  }
  if (recipe.transform) GDALSetGeoTransform(dataset, recipe.transform->data());
  if (!recipe.crs.empty()) {
    OGRSpatialReferenceH crs = OSRNewSpatialReference(nullptr);
    OSRSetFromUserInput(crs, recipe.crs.c_str());
    OSRSetAxisMappingStrategy(crs, OAMS_TRADITIONAL_GIS_ORDER);
    GDALSetSpatialRef(dataset, crs);
    OSRRelease(crs);
  }
  if (recipe.palette.empty()) return;
  GDALColorTableH table = GDALCreateColorTable(GPI_RGB);
  for (size_t index = 0; index < recipe.palette.size(); ++index) {
    const auto channel = [&](int shift) { return static_cast<short>(recipe.palette[index] >> shift & 0xff); };
    const GDALColorEntry entry{channel(16), channel(8), channel(0), 255};
    GDALSetColorEntry(table, static_cast<int>(index), &entry);
  }
  GDALSetRasterColorTable(GDALGetRasterBand(dataset, 1), table);
  GDALDestroyColorTable(table);
}

inline std::filesystem::path write_raster(const std::filesystem::path& path, RasterRecipe recipe) {
  imagery::start_gdal();
  std::filesystem::create_directories(path.parent_path());
  recipe.options.push_back(nullptr);
  // GeoTIFF is written directly, so that it can be sparse. Other drivers can only copy.
  const bool direct = recipe.driver == "GTiff";
  const imagery::GdalDataset dataset(GDALCreate(GDALGetDriverByName(direct ? "GTiff" : "MEM"), path.c_str(),
                                                recipe.columns, recipe.rows, recipe.bands, recipe.type,
                                                direct ? recipe.options.data() : nullptr));
  DELTA_ASSERT(dataset != nullptr);
  describe_raster(dataset.get(), recipe);
  if (recipe.adjust) recipe.adjust(dataset.get());
  if (recipe.value) {
    std::vector<double> values;
    for (int band = 0; band < recipe.bands; ++band) {
      for (int row = 0; row < recipe.rows; ++row) {
        for (int column = 0; column < recipe.columns; ++column) values.push_back(recipe.value(row, column, band));
      }
    }
    DELTA_ASSERT(GDALDatasetRasterIO(dataset.get(), GF_Write, 0, 0, recipe.columns, recipe.rows, values.data(),
                                     recipe.columns, recipe.rows, GDT_Float64, recipe.bands, nullptr, 0, 0,
                                     0) == CE_None);
  }
  if (!direct) {
    DELTA_ASSERT(imagery::GdalDataset(GDALCreateCopy(GDALGetDriverByName(recipe.driver.c_str()), path.c_str(),
                                                     dataset.get(), 0, recipe.options.data(), nullptr, nullptr)) !=
                 nullptr);
  }
  return path;
}

// All of one band, counted from 1, row by row.
inline std::vector<double> read_band(const std::filesystem::path& path, int number = 1) {
  const imagery::GdalDataset dataset = imagery::open_raster(path);
  const int rows = GDALGetRasterYSize(dataset.get());
  const int columns = GDALGetRasterXSize(dataset.get());
  std::vector<double> values(static_cast<size_t>(rows) * columns);
  DELTA_ASSERT(GDALRasterIO(GDALGetRasterBand(dataset.get(), number), GF_Read, 0, 0, columns, rows, values.data(),
                            columns, rows, GDT_Float64, 0, 0) == CE_None);
  return values;
}

// The names in a folder, hidden ones too, sorted.
inline std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    names.push_back(entry.path().filename().string());
  std::sort(names.begin(), names.end());
  return names;
}

// The folder of real data, or an empty path if there is none.
inline std::filesystem::path real_data() {
  const char* root = std::getenv("DELTA_TEST_DATA");
  return root == nullptr ? std::filesystem::path() : std::filesystem::path(root) / "data";
}

}  // namespace delta::testing
