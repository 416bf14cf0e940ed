// Maxar's WorldView and GeoEye products: an image, or the tiles of one, with an .IMD file.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/products/readers.h"

namespace delta::imagery {
namespace {

const std::map<std::string, const char*> kCommonNames = {
    {"P", "pan"},      {"C", "coastal"}, {"B", "blue"},   {"G", "green"},      {"Y", "yellow"},    {"R", "red"},
    {"RE", "rededge"}, {"N", "nir"},     {"N2", "nir09"}, {"RE1", "rededge1"}, {"RE2", "rededge2"}};

struct Adjustment {
  double gain = 1;
  double offset = 0;
};

// From Maxar's "Absolute Radiometric Calibration", release 2018v0; QuickBird and WorldView-1 are from 2016v0.
const std::map<std::string, std::map<std::string, Adjustment>> kAdjustments = {
    {"WV03",
     {{"P", {0.955, -5.505}},
      {"C", {0.938, -13.099}},
      {"B", {0.946, -9.409}},
      {"G", {0.958, -7.771}},
      {"Y", {0.979, -5.489}},
      {"R", {0.969, -4.579}},
      {"RE", {1.027, -5.552}},
      {"N", {0.977, -6.508}},
      {"N2", {1.007, -3.699}}}},
    {"WV02",
     {{"P", {0.949, -5.523}},
      {"C", {1.203, -11.839}},
      {"B", {1.002, -9.835}},
      {"G", {0.953, -7.218}},
      {"Y", {0.946, -5.675}},
      {"R", {0.955, -5.046}},
      {"RE", {0.980, -6.114}},
      {"N", {0.966, -5.096}},
      {"N2", {1.01, -4.059}}}},
    {"WV01", {{"P", {1.016, -1.824}}}},
    {"GE01", {{"P", {1.001, 0}}, {"B", {1.041, 0}}, {"G", {0.972, 0}}, {"R", {0.979, 0}}, {"N", {0.951, 0}}}},
    {"QB02",
     {{"P", {0.870, -1.491}},
      {"B", {1.105, -2.820}},
      {"G", {1.071, -3.338}},
      {"R", {1.060, -2.954}},
      {"N", {1.020, -4.722}}}}};

Adjustment adjustment_for(const ProductFiles& files, const std::string& satellite, const std::string& band) {
  // WorldView-4 and the first six of WorldView Legion need none.
  if (satellite == "WV04" || (satellite >= "LG01" && satellite <= "LG06")) return {};
  const auto known = kAdjustments.find(satellite);
  if (known != kAdjustments.end() && known->second.contains(band)) return known->second.at(band);
  throw Error(
      fmt::format("delta does not have Maxar's gain and offset for the band {} of '{}', {}", band, files.name.string(),
                  satellite.empty() ? "whose .IMD file has no satId" : "which is from " + satellite),
      "name its image file, or set 'type: worldview', to take its values as they are");
}

fs::path image_of(const ProductFiles& files) {
  const std::string stem = lower_case(files.metadata.stem().string());
  for (const char* extension : {".tif", ".tiff", ".ntf", ".til"}) {
    for (const fs::path& image : files.find(stem + extension)) {
      if (image.parent_path().filename() != "vendor_metadata") return image;
    }
  }
  std::vector<fs::path> images = files.find(".tif");
  std::erase_if(images, [](const fs::path& image) {
    return lower_case(image.parent_path().filename().string()) == "vendor_metadata";
  });
  if (images.size() == 1) return images[0];
  throw files.fault(
      fmt::format("holds {} and no .TIL file, where one image is expected", count_of(std::ssize(images), ".tif file")));
}

}  // namespace

RasterInfo read_worldview(const ProductFiles& files, const ProductRequest& request) {
  if (request.quality_mask) refuse_quality_mask(files.name, "WorldView products have none");
  RasterInfo image = read_raster_info(image_of(files));
  image.location = image.location.empty() ? image.path : image.location;
  image.path = files.name;
  if (request.type == ImageType::worldview) {
    for (BandInfo& band : image.bands) band.units = kDigitalNumbers;
    return image;
  }

  const std::vector<GroupedValue> values = read_grouped_values(files.folder / files.metadata);
  const auto text = [&](const std::string& group, const char* key) {
    const auto found =
        std::ranges::find_if(values, [&](const GroupedValue& each) { return each.group == group && each.key == key; });
    return found == values.end() ? "" : found->value;
  };
  if (const std::string stretch = lower_case(text("", "radiometricEnhancement"));
      !stretch.empty() && stretch != "off") {
    throw Error(fmt::format("'{}' was enhanced ({}), so its calibration factors no longer give radiance",
                            files.name.string(), stretch),
                "name its image file, or set 'type: worldview', to take its values as they are");
  }
  std::vector<std::string> groups;
  for (const GroupedValue& value : values) {
    if (value.group.starts_with("BAND_") && (groups.empty() || groups.back() != value.group))
      groups.push_back(value.group);
  }
  if (groups.size() != image.bands.size()) {
    throw files.fault(fmt::format("has {} in its image, and {} in its .IMD file",
                                  count_of(std::ssize(image.bands), "band"), groups.size()));
  }
  const auto satellite = std::ranges::find(values, "satId", &GroupedValue::key);
  for (size_t index = 0; index < groups.size(); ++index) {
    const std::string letters = groups[index].substr(std::string_view("BAND_").size());
    const double width = number_in(files, text(groups[index], "effectiveBandwidth"), "effectiveBandwidth");
    if (width <= 0) throw files.fault("has an effectiveBandwidth that is not above 0");
    const double factor = number_in(files, text(groups[index], "absCalFactor"), "absCalFactor");
    const Adjustment adjustment =
        request.calibration == Calibration::as_listed
            ? Adjustment()
            : adjustment_for(files, satellite == values.end() ? "" : satellite->value, letters);
    image.bands[index] = {.name = letters,
                          .type = image.bands[index].type,
                          .nodata = 0,
                          .scale = adjustment.gain * factor / width,
                          .offset = adjustment.offset,
                          .common_name = kCommonNames.contains(letters) ? kCommonNames.at(letters) : "",
                          .units = kRadiance};
  }
  return image;
}

}  // namespace delta::imagery
