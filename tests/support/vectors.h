// Makes small vector files through GDAL's ogr2ogr, on the ground of the tests' rasters.
#pragma once

#include <cpl_string.h>
#include <fmt/core.h>
#include <gdal_utils.h>

#include "tests/support/rasters.h"

namespace delta::testing {

inline constexpr const char* kUtm = "EPSG:32633";

// A place on kUtmGrid, in WKT.
inline std::string corner(double row, double column) {
  return fmt::format("{} {}", kUtmGrid[0] + 10 * column, kUtmGrid[3] - 10 * row);
}

inline std::string ring(double row, double column, double rows, double columns) {
  return fmt::format("({0},{1},{2},{3},{0})", corner(row, column), corner(row, column + columns),
                     corner(row + rows, column + columns), corner(row + rows, column));
}

inline std::string rectangle(double row, double column, double rows, double columns) {
  return "POLYGON (" + ring(row, column, rows, columns) + ")";
}

struct FeatureRecipe {
  std::string wkt;
  std::string cells = "1";  // of the fields, with commas between them
};

// The extension chooses the format. `arguments` are ogr2ogr's; the fields' types follow from their cells.
inline std::filesystem::path write_vectors(const std::filesystem::path& path,
                                           const std::vector<FeatureRecipe>& features,
                                           const std::vector<std::string>& arguments = {"-a_srs", kUtm},
                                           const std::string& fields = "class") {
  imagery::start_gdal();
  std::filesystem::create_directories(path.parent_path());
  std::string table = "WKT," + fields + "\n";
  for (const FeatureRecipe& feature : features) table += fmt::format("\"{}\",{}\n", feature.wkt, feature.cells);
  const std::string name = "/vsimem/" + path.stem().string() + ".csv";
  VSIFCloseL(VSIFileFromMemBuffer(name.c_str(), reinterpret_cast<GByte*>(table.data()), table.size(), 0));
  const char* const reading[] = {"AUTODETECT_TYPE=YES", "KEEP_GEOM_COLUMNS=NO", nullptr};
  const imagery::GdalDataset source(GDALOpenEx(name.c_str(), GDAL_OF_VECTOR, nullptr, reading, nullptr));
  CPLStringList words;
  for (const std::string& word : arguments) words.AddString(word.c_str());
  if (words.FindString("-update") < 0) std::filesystem::remove(path);
  const std::unique_ptr<GDALVectorTranslateOptions, decltype(&GDALVectorTranslateOptionsFree)> options(
      GDALVectorTranslateOptionsNew(words.List(), nullptr), GDALVectorTranslateOptionsFree);
  GDALDatasetH handle = source.get();
  DELTA_ASSERT(imagery::GdalDataset(GDALVectorTranslate(path.c_str(), nullptr, 1, &handle, options.get(), nullptr)) !=
               nullptr);
  VSIUnlink(name.c_str());
  return path;
}

// An image whose top left pixel is at this place on kUtmGrid.
inline RasterRecipe image_at(int row, int column, int rows, int columns) {
  return {.rows = rows,
          .columns = columns,
          .value = [=](int down, int across, int) { return 1 + ((row + down) * 7 + (column + across) * 3) % 200; },
          .transform = {{kUtmGrid[0] + 10 * column, 10, 0, kUtmGrid[3] - 10 * row, 0, -10}},
          .crs = kUtm};
}

}  // namespace delta::testing
