// Tiny Landsat and Sentinel-2 products, with the layout and the metadata keys of real ones.
#pragma once

#include <fmt/core.h>

#include <fstream>

#include "tests/support/rasters.h"

namespace delta::testing {

// Of 8 x 8 pixels. The first pixel of each band is 0, and the others are `value(band number)`.
inline std::filesystem::path write_landsat(const std::filesystem::path& folder, int spacecraft, int level,
                                           const std::function<int(int)>& value) {
  const std::string id = folder.filename().string();
  std::string files;
  std::string level_1;
  std::string level_2;
  for (int band = 1; band <= (level == 2 ? 7 : spacecraft >= 8 ? 9 : 7); ++band) {
    const std::string name = fmt::format("{}_{}B{}.TIF", id, level == 2 ? "SR_" : "", band);
    write_raster(folder / name, {.type = GDT_UInt16,
                                 .value = [&](int row, int column, int) { return row + column == 0 ? 0 : value(band); },
                                 .transform = kUtmGrid,
                                 .crs = "EPSG:32633"});
    files += fmt::format("    FILE_NAME_BAND_{} = \"{}\"\n", band, name);
    level_1 += fmt::format(
        "    REFLECTANCE_MULT_BAND_{0} = 2.0000E-05\n    REFLECTANCE_ADD_BAND_{0} = -0.100000\n"
        "    RADIANCE_MULT_BAND_{0} = 0.5\n    RADIANCE_ADD_BAND_{0} = 1\n",
        band);
    level_2 += fmt::format("    REFLECTANCE_MULT_BAND_{0} = 2.75e-05\n    REFLECTANCE_ADD_BAND_{0} = -0.2\n", band);
  }
  const auto group = [](const std::string& name, const std::string& lines) {
    return fmt::format("  GROUP = {0}\n{1}  END_GROUP = {0}\n", name, lines);
  };
  // Level 1 stands first here, so that taking the first of a key would be wrong.
  std::ofstream(folder / (id + "_MTL.txt"))
      << group("PRODUCT_CONTENTS", fmt::format("    PROCESSING_LEVEL = \"L{}\"\n", level == 2 ? "2SP" : "1TP") + files)
      << group("IMAGE_ATTRIBUTES",
               fmt::format("    SPACECRAFT_ID = \"LANDSAT_{}\"\n    SUN_ELEVATION = 30.0\n", spacecraft))
      << group("LEVEL1_RADIOMETRIC_RESCALING", level_1)
      << (level == 2 ? group("LEVEL2_SURFACE_REFLECTANCE_PARAMETERS", level_2) : "");
  return folder;
}

// B02 to B04 and B08 at 10 m, B11 at 20 m, and at level 2 a scene class of cloud in the last 20 m pixel.
inline std::filesystem::path write_sentinel2(const std::filesystem::path& folder, int level, int offset) {
  const auto write = [&](const std::string& band, int metres, const std::function<double(int, int, int)>& value) {
    const std::string name = level == 2 ? fmt::format("R{0}m/T33_{1}_{0}m.jp2", metres, band) : "T33_" + band + ".jp2";
    write_raster(folder / "GRANULE/L_T33/IMG_DATA" / name,
                 {.rows = 80 / metres,
                  .columns = 80 / metres,
                  .type = GDT_UInt16,
                  .value = value,
                  .transform = {{500'000, 1.0 * metres, 0, 4'000'000, 0, -1.0 * metres}},
                  .crs = "EPSG:32633",
                  .driver = "JP2OpenJPEG",
                  .options = {"REVERSIBLE=YES", "QUALITY=100"}});
  };
  for (const int band : {2, 3, 4, 8, 11}) {
    write(fmt::format("B{:02}", band), band == 11 ? 20 : 10, [=](int, int, int) { return 100 * band - offset; });
  }
  if (level == 2) write("B02", 20, [](int, int, int) { return 9999; });
  if (level == 2) write("SCL", 20, [](int row, int column, int) { return row + column == 6 ? 9 : 4; });
  std::string fields =
      fmt::format("<{0}QUANTIFICATION_VALUE unit=\"none\">10000</{0}QUANTIFICATION_VALUE>", level == 2 ? "BOA_" : "");
  for (int id = 0; offset != 0 && id < 13; ++id) {
    fields +=
        fmt::format("<{0}_ADD_OFFSET band_id=\"{1}\">{2}</{0}_ADD_OFFSET>", level == 2 ? "BOA" : "RADIO", id, offset);
  }
  std::ofstream(folder / (level == 2 ? "MTD_MSIL2A.xml" : "MTD_MSIL1C.xml"))
      << "<?xml version=\"1.0\"?><n1:Product xmlns:n1=\"psd\"><n1:General_Info>" << fields
      << "</n1:General_Info></n1:Product>";
  std::ofstream(folder / "manifest.safe") << "<manifest/>";
  return folder;
}

}  // namespace delta::testing
