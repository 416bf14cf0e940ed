// NumPy's files, vendors' metadata and region files.
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/products/products.h"
#include "imagery/vectors/regions.h"
#include "tests/fuzz/targets.h"
#include "tests/support/checks.h"
#include "tests/support/products.h"

namespace delta::fuzz {
namespace {

namespace fs = std::filesystem;
using Inputs = std::vector<std::string>;

void read_npy(std::string_view input) {
  const fs::path path = write_scratch("array.npy", input);
  const imagery::RasterInfo info = imagery::read_raster_info(path);
  const imagery::GdalDataset dataset = imagery::open_npy(path);
  double last_value = 0;
  DELTA_ASSERT(GDALRasterIO(GDALGetRasterBand(dataset.get(), static_cast<int>(info.bands.size())), GF_Read,
                            static_cast<int>(info.size.columns) - 1, static_cast<int>(info.size.rows) - 1, 1, 1,
                            &last_value, 1, 1, GDT_Float64, 0, 0) == CE_None);
}

Inputs arrays() {
  Inputs seeds;
  for (const std::string header : {"{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3, 2), }\n",
                                   "{'descr': '>i2', 'fortran_order': True, 'shape': (4, 6), }\n"}) {
    seeds.push_back(std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header +
                    std::string(48, '\1'));
  }
  return seeds;
}

fs::path write_landsat(int spacecraft, int level) {
  return testing::write_landsat(scratch_folder() / "L", spacecraft, level, [](int) { return 1; }) / "L_MTL.txt";
}

void read_mtl(std::string_view input) {
  static const std::array with_band_files = {write_landsat(8, 1), write_landsat(8, 2)};
  const auto type = input.size() % 4 == 1 ? imagery::ImageType::landsat : imagery::ImageType::tiff;
  write_scratch("L/L_MTL.txt", input);
  imagery::read_product(with_band_files[0], {.type = type});
}

Inputs mtl_files() {
  return {testing::contents_of(write_landsat(8, 1)), testing::contents_of(write_landsat(9, 2)),
          testing::contents_of(write_landsat(7, 1))};
}

void read_imd(std::string_view input) {
  static const fs::path image = testing::write_raster(scratch_folder() / "W/scene.TIF", {.bands = 2});
  write_scratch("W/scene.IMD", input);
  imagery::read_product(image.parent_path(), {});
}

Inputs imd_files() {
  return {
      "radiometricEnhancement = \"Off\";\r\nBEGIN_GROUP = BAND_B\r\n\tabsCalFactor = 1.0e-02;\r\n\teffectiveBandwidth "
      "= "
      "5.0e-02;\r\nEND_GROUP = BAND_B\r\nBEGIN_GROUP = BAND_N\r\n\tabsCalFactor = 3.0e-02;\r\n\teffectiveBandwidth = "
      "0.1;\r\nEND_GROUP = BAND_N\r\nsatId = \"WV02\";\r\nEND;"};
}

void read_regions(std::string_view input) {
  std::vector<uint8_t> inside;
  imagery::mark_inside(imagery::read_regions(write_scratch("scene.wkt.csv", input)), {}, {0, 0, 16, 16}, inside);
}

Inputs region_files() {
  return {"WKT,name\r\n\"POLYGON ((0 0, 9 0, 9 9, 0 0), (5 1, 8 1, 8 4, 5 1))\",\"coast,urban\"\r\n",
          "\xEF\xBB\xBF\"MULTIPOLYGON Z (((1 1 0, 1e1 1 0, 1 9.5 0, 1 1 0)))\";a\n",
          "\"CURVEPOLYGON (CIRCULARSTRING (0 0, 4 4, 8 0, 4 -4, 0 0))\"\tb\n"};
}

}  // namespace

std::vector<Target> imagery_targets() {
  return {{"npy", read_npy, arrays},
          {"mtl", read_mtl, mtl_files},
          {"imd", read_imd, imd_files},
          {"regions", read_regions, region_files}};
}

}  // namespace delta::fuzz
