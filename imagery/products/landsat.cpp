// Landsat 4 to 9, of Collections 1 and 2 and of levels 1 and 2.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string_view>

#include "base/wording.h"
#include "imagery/products/readers.h"
#include "imagery/rasters/spectrum.h"
#include "imagery/scenes/composite.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

bool is_thermal(const SensorBand& band) { return std::string_view(band.common_name).starts_with("lwir"); }

class Landsat {
 public:
  explicit Landsat(const ProductFiles& files)
      : files_(files), values_(read_grouped_values(files.folder / files.metadata)) {
    const std::string name = lower_case(files.metadata.string());
    prefix_ = name.substr(0, name.size() - std::string_view("mtl.txt").size());
    is_level_2_ = text("PROCESSING_LEVEL").starts_with("L2");
    // A level-2 product goes on to describe the level-1 product that it was made from, under the same keys.
    if (is_level_2_)
      std::erase_if(values_, [](const GroupedValue& value) { return value.group.starts_with("LEVEL1_"); });
    const std::string spacecraft = text("SPACECRAFT_ID");
    has_land_imager_ = spacecraft == "LANDSAT_8" || spacecraft == "LANDSAT_9";
    if (!has_land_imager_ && (text("SENSOR_ID") == "MSS" ||
                              (spacecraft != "LANDSAT_4" && spacecraft != "LANDSAT_5" && spacecraft != "LANDSAT_7"))) {
      throw files.fault(
          fmt::format("is from '{} {}', and delta knows TM, ETM+ and OLI", spacecraft, text("SENSOR_ID")));
    }
  }

  std::vector<ProductBand> physical_bands() const {
    const bool is_ordered_level_2 = !files_.find(".tif", prefix_ + "sr_band").empty();
    std::vector<ProductBand> bands;
    std::vector<std::string> missing;
    for (const SensorBand& band : bands_of(has_land_imager_ ? Sensor::land_imager : Sensor::thematic_mapper)) {
      const int own = std::stoi(band_number_in(band.name));
      BandInfo info{.name = band.name,
                    .common_name = band.common_name,
                    .by_name_only = is_thermal(band) || own > 7,
                    .wavelength = band.wavelength};
      const size_t earlier = bands.size();
      if (is_ordered_level_2) {
        // Collection 1's reflectance was made to order, and its MTL file is still that of level 1.
        info.units = kSurfaceReflectance;
        info.scale = 0.0001;
        for (const fs::path& file : files_.find(fmt::format("{}sr_band{}.tif", prefix_, own)))
          bands.push_back({file, info, -9999});
      } else if (const auto file = band_file(own)) {
        calibrate(band, file->second, info);
        bands.push_back({file->first, info});
      }
      if (bands.size() == earlier && !info.by_name_only && !text(fmt::format("FILE_NAME_BAND_{}", own)).empty())
        missing.push_back(info.name);
    }
    if (bands.empty()) throw files_.fault("has none of the band files that its MTL file names");
    files_.warn_of_missing(missing);
    return bands;
  }

  RasterInfo as_nasa_delta() const {
    std::vector<int> numbers = {1, 2, 3, 4, 5, 6, 7};
    if (has_land_imager_) numbers.push_back(9);
    std::vector<RasterInfo> bands;
    for (const int number : numbers) {
      const auto file = band_file(number);
      if (!file) {
        throw Error(fmt::format("the Landsat product '{}' has no file for band {}, which 'type: landsat' takes",
                                files_.name.string(), number),
                    "use the whole Level-1 product, or leave the type out");
      }
      RasterInfo band = read_raster_info(file->first);
      band.bands[0].name = fmt::format("B{}", number);
      band.bands[0].units = kDigitalNumbers;
      bands.push_back(bands.empty() ? std::move(band)
                                    : regridded(std::move(band), grid_of(bands[0]), Resampling::nearest));
    }
    return stacked_bands(std::move(bands));
  }

  QualityMask quality_mask() const {
    for (const fs::path& file : files_.find(prefix_ + "qa_pixel.tif")) return {file, is_bad_landsat_pixel};
    // Collection 1 at level 2: fill, cloud shadow and cloud.
    for (const fs::path& file : files_.find(prefix_ + "pixel_qa.tif"))
      return {file, [](int64_t bits) { return (bits & 0b101001) != 0; }};
    // And at level 1: fill, cloud, and high confidence of cloud shadow or cirrus.
    for (const fs::path& file : files_.find(prefix_ + "bqa.tif")) {
      return {file,
              [](int64_t bits) { return (bits & 0b10001) != 0 || (bits >> 7 & 3) == 3 || (bits >> 11 & 3) == 3; }};
    }
    refuse_quality_mask(files_.name, "its QA_PIXEL or BQA file is missing");
  }

 private:
  std::string text(const std::string& key) const {
    const auto found = std::ranges::find(values_, key, &GroupedValue::key);
    return found == values_.end() ? "" : found->value;
  }
  double number(const std::string& key) const { return number_in(files_, text(key), key); }

  // With how its keys end. Landsat 7 has its thermal band at two gains, of which this takes the low one.
  std::optional<std::pair<fs::path, std::string>> band_file(int number) const {
    for (const char* pattern : {"BAND_{}", "BAND_{}_VCID_1", "BAND_ST_B{}"}) {
      const std::string ending = fmt::format(fmt::runtime(pattern), number);
      const std::string name = lower_case(text("FILE_NAME_" + ending));
      const auto member =
          std::ranges::find(files_.members, name, [](const fs::path& each) { return lower_case(each.string()); });
      if (member != files_.members.end()) return std::pair(files_.folder / *member, ending);
    }
    return std::nullopt;
  }

  void calibrate(const SensorBand& band, const std::string& ending, BandInfo& info) const {
    const char* quantity = !is_thermal(band) ? "REFLECTANCE" : is_level_2_ ? "TEMPERATURE" : "RADIANCE";
    info.units =
        is_thermal(band) ? (is_level_2_ ? kKelvin : kRadiance) : (is_level_2_ ? kSurfaceReflectance : kToaReflectance);
    const double sunlight =
        is_thermal(band) || is_level_2_ ? 1 : std::sin(number("SUN_ELEVATION") * std::numbers::pi / 180);
    if (sunlight <= 0) throw files_.fault("was taken at night, so it has no reflectance");
    info.scale = number(fmt::format("{}_MULT_{}", quantity, ending)) / sunlight;
    info.offset = number(fmt::format("{}_ADD_{}", quantity, ending)) / sunlight;
  }

  const ProductFiles& files_;
  std::vector<GroupedValue> values_;
  std::string prefix_;  // of its files' names, in lower case
  bool is_level_2_ = false;
  bool has_land_imager_ = false;
};

}  // namespace

RasterInfo read_landsat(const ProductFiles& files, const ProductRequest& request) {
  const Landsat landsat(files);
  const std::optional<QualityMask> mask = request.quality_mask ? std::optional(landsat.quality_mask()) : std::nullopt;
  if (request.type != ImageType::landsat)
    return stack_product(files.name, landsat.physical_bands(), mask, request.resampling);
  RasterInfo product = landsat.as_nasa_delta();
  if (mask)
    product =
        masked(product, regridded(read_raster_info(mask->file), grid_of(product), Resampling::nearest), mask->hides);
  product.path = files.name;
  return product;
}

}  // namespace delta::imagery
