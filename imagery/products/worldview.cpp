// Maxar's WorldView and GeoEye products: an image, or the tiles of one, with an .IMD file.
#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "imagery/locations.h"
#include "imagery/products/readers.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

const std::map<std::string, const char*> kCommonNames = {{"P", "pan"},      {"C", "coastal"}, {"B", "blue"},
                                                         {"G", "green"},    {"Y", "yellow"},  {"R", "red"},
                                                         {"RE", "rededge"}, {"N", "nir"},     {"N2", "nir09"}};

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
  for (size_t index = 0; index < groups.size(); ++index) {
    const std::string letters = groups[index].substr(std::string_view("BAND_").size());
    const double width = number_in(files, text(groups[index], "effectiveBandwidth"), "effectiveBandwidth");
    if (width <= 0) throw files.fault("has an effectiveBandwidth that is not above 0");
    image.bands[index] = {.name = letters,
                          .type = image.bands[index].type,
                          .nodata = 0,
                          .scale = number_in(files, text(groups[index], "absCalFactor"), "absCalFactor") / width,
                          .common_name = kCommonNames.contains(letters) ? kCommonNames.at(letters) : "",
                          .units = kRadiance};
  }
  return image;
}

}  // namespace delta::imagery
