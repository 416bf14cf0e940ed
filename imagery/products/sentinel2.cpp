// Sentinel-2 at levels 1C and 2A, in the SAFE layout of one granule.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/wording.h"
#include "imagery/products/readers.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

struct SensorBand {
  const char* name;
  const char* common_name;
};

// In the order of the metadata's band_id.
constexpr std::array<SensorBand, 13> kBands = {{{"B01", "coastal"},
                                                {"B02", "blue"},
                                                {"B03", "green"},
                                                {"B04", "red"},
                                                {"B05", "rededge1"},
                                                {"B06", "rededge2"},
                                                {"B07", "rededge3"},
                                                {"B08", "nir"},
                                                {"B8A", "nir08"},
                                                {"B09", "nir09"},
                                                {"B10", "cirrus"},
                                                {"B11", "swir16"},
                                                {"B12", "swir22"}}};

// Level 2A has most bands at several resolutions.
std::optional<fs::path> finest_file(const ProductFiles& files, const char* band) {
  for (const char* resolution : {"", "_10m", "_20m", "_60m"}) {
    for (const char* extension : {".jp2", ".tif"}) {
      const std::vector<fs::path> found =
          files.find(lower_case(fmt::format("_{}{}{}", band, resolution, extension)), "img_data/");
      if (found.size() > 1) throw files.fault("has several granules, as before December 2016");
      if (!found.empty()) return found[0];
    }
  }
  return std::nullopt;
}

}  // namespace

RasterInfo read_sentinel2(const ProductFiles& files, const ProductRequest& request) {
  const XmlFile metadata(files.folder / files.metadata);
  const bool is_level_2 = lower_case(files.metadata.string()).ends_with("2a.xml");
  std::vector<const CPLXMLNode*> divisors;
  for (const char* key : {"BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE"}) {
    if (divisors.empty()) divisors = metadata.elements(key);
  }
  const double divisor = number_in(files, divisors.empty() ? "" : text_of(divisors[0]), "QUANTIFICATION_VALUE");
  if (divisor <= 0) throw files.fault("has a QUANTIFICATION_VALUE that is not above 0");
  // Products before baseline 04.00 have none.
  const char* offset_key = is_level_2 ? "BOA_ADD_OFFSET" : "RADIO_ADD_OFFSET";
  std::map<std::string, double> offsets;
  for (const CPLXMLNode* offset : metadata.elements(offset_key)) {
    offsets[text_of(offset, "band_id")] = number_in(files, text_of(offset), offset_key);
  }

  const std::vector<const CPLXMLNode*> listed = metadata.elements("IMAGE_FILE");
  std::vector<std::string> missing;
  std::vector<ProductBand> bands;
  for (size_t id = 0; id < kBands.size(); ++id) {
    const std::optional<fs::path> file = finest_file(files, kBands[id].name);
    const auto is_its_file = [&](const CPLXMLNode* entry) {
      return fs::path(text_of(entry)).filename().string().find(std::string("_") + kBands[id].name) != std::string::npos;
    };
    if (!file && std::ranges::any_of(listed, is_its_file)) missing.emplace_back(kBands[id].name);
    if (!file) continue;
    if (!offsets.empty() && !offsets.contains(std::to_string(id))) {
      throw files.fault(fmt::format("has no {} for {}", offset_key, kBands[id].name));
    }
    bands.push_back({*file,
                     {.name = kBands[id].name,
                      .scale = 1 / divisor,
                      .offset = offsets.empty() ? 0 : offsets.at(std::to_string(id)) / divisor,
                      .common_name = kBands[id].common_name,
                      .units = is_level_2 ? kSurfaceReflectance : kToaReflectance}});
  }
  if (bands.empty()) throw files.fault("has no band files in IMG_DATA");
  files.warn_of_missing(missing);
  const std::optional<fs::path> classes = finest_file(files, "SCL");
  if (request.quality_mask && !classes) refuse_quality_mask(files.name, "only level 2A has scene classes (SCL)");
  const auto mask = request.quality_mask ? std::optional(QualityMask{*classes, is_bad_scene_class}) : std::nullopt;
  return stack_product(files.name, bands, mask, request.resampling);
}

}  // namespace delta::imagery
