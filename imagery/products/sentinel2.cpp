// Sentinel-2 at levels 1C and 2A, in the SAFE layout of one granule.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "base/wording.h"
#include "imagery/products/readers.h"
#include "imagery/products/sentinel2_offset.h"
#include "imagery/rasters/spectrum.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

// Level 2A has most bands at several resolutions.
constexpr std::array kFinestFirst = {"", "_10m", "_20m", "_60m"};
constexpr std::array kCoarsestFirst = {"", "_60m", "_20m", "_10m"};

std::optional<fs::path> file_of(const ProductFiles& files, const char* band,
                                const std::array<const char*, 4>& resolutions = kFinestFirst) {
  for (const char* resolution : resolutions) {
    for (const char* extension : {".jp2", ".tif"}) {
      const std::vector<fs::path> found =
          files.find(lower_case(fmt::format("_{}{}{}", band, resolution, extension)), "img_data/");
      if (found.size() > 1) throw files.fault("has several granules, as before December 2016");
      if (!found.empty()) return found[0];
    }
  }
  return std::nullopt;
}

// Some providers remove the offset from the pixels, and leave the metadata as it is.
bool has_lost_offset(const ProductFiles& files) {
  std::vector<RasterInfo> samples;
  // Level 1C has a cirrus band, and level 2A has the others at 60 m, so little is decoded.
  for (const char* band : {"B10", "B04", "B12", "B02"}) {
    const std::optional<fs::path> file = file_of(files, band, kCoarsestFirst);
    if (file) samples.emplace_back(read_raster_info(*file)).bands[0].name = band;
  }
  return sentinel2_offset({files.name.string(), true}, std::move(samples)) == 0;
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

  const bool lists_offset = std::ranges::any_of(offsets, [](const auto& entry) { return entry.second != 0; });
  if (lists_offset && !request.has_own_offset && has_lost_offset(files)) offsets.clear();

  const std::span<const SensorBand> known = bands_of(Sensor::sentinel2);
  const std::vector<const CPLXMLNode*> listed = metadata.elements("IMAGE_FILE");
  std::vector<std::string> missing;
  std::vector<ProductBand> bands;
  for (size_t id = 0; id < known.size(); ++id) {
    const std::optional<fs::path> file = file_of(files, known[id].name);
    const auto is_its_file = [&](const CPLXMLNode* entry) {
      return fs::path(text_of(entry)).filename().string().find(std::string("_") + known[id].name) != std::string::npos;
    };
    if (!file && std::ranges::any_of(listed, is_its_file)) missing.emplace_back(known[id].name);
    if (!file) continue;
    if (!offsets.empty() && !offsets.contains(std::to_string(id))) {
      throw files.fault(fmt::format("has no {} for {}", offset_key, known[id].name));
    }
    bands.push_back({*file,
                     {.name = known[id].name,
                      .scale = 1 / divisor,
                      .offset = offsets.empty() ? 0 : offsets.at(std::to_string(id)) / divisor,
                      .common_name = known[id].common_name,
                      .units = is_level_2 ? kSurfaceReflectance : kToaReflectance,
                      .wavelength = known[id].wavelength}});
  }
  if (bands.empty()) throw files.fault("has no band files in IMG_DATA");
  files.warn_of_missing(missing);
  const std::optional<fs::path> classes = file_of(files, "SCL");
  if (request.quality_mask && !classes) refuse_quality_mask(files.name, "only level 2A has scene classes (SCL)");
  const auto mask = request.quality_mask ? std::optional(QualityMask{*classes, is_bad_scene_class}) : std::nullopt;
  return stack_product(files.name, bands, mask, request.resampling);
}

}  // namespace delta::imagery
