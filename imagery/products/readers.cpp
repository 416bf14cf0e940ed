#include "imagery/products/readers.h"

#include <cpl_conv.h>
#include <cpl_minixml.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>
#include <sstream>

#include "base/collect.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/gdal/locations.h"
#include "imagery/scenes/composite.h"

namespace delta::imagery {
namespace {

// Real files have a few hundred short lines.
constexpr size_t kMostValues = 20'000;
constexpr size_t kLongestLine = 4096;

}  // namespace

std::vector<fs::path> ProductFiles::find(std::string_view ending, std::string_view part) const {
  std::vector<fs::path> found;
  for (const fs::path& member : members) {
    const std::string text = lower_case(member.generic_string());
    if (text.ends_with(ending) && text.find(part) != std::string::npos) found.push_back(folder / member);
  }
  return found;
}

Error ProductFiles::fault(const std::string& what) const {
  return Error(fmt::format("the product '{}' {}", name.string(), what),
               "download it again if it is incomplete, or name its band files in images.sources");
}

void ProductFiles::warn_of_missing(const std::vector<std::string>& bands) const {
  static std::mutex mutex;
  static std::set<fs::path> warned;
  const std::scoped_lock lock(mutex);
  if (bands.empty() || !warned.insert(name).second) return;
  log::warning(fmt::format("the product '{}' has no file for {}, which its metadata names", name.string(), join(bands)),
               "download it again if it is incomplete; it is read with the bands that it has");
}

RasterInfo stack_calibrated(const fs::path& name, std::vector<RasterInfo> files, const std::optional<QualityMask>& mask,
                            Resampling resampling, bool needs_all) {
  const auto is_usual = [](const RasterInfo& file) { return !file.bands[0].by_name_only; };
  std::stable_partition(files.begin(), files.end(), is_usual);
  const Grid grid = grid_of(*std::ranges::max_element(
      files, {}, [&](const RasterInfo& file) { return is_usual(file) ? file.size.area() : 0; }));
  std::vector<BandInfo> calibrated;
  std::vector<StackLayer> layers;
  for (RasterInfo& file : files) {
    const BandInfo first = file.bands[0];
    const std::vector<int> bands = all_bands(file, Alpha::mask);
    for (const int index : bands) {
      BandInfo& band = file.bands[index];
      calibrated.push_back(band);
      // With an offset, a nodata value of 0 would pass for a measurement.
      needs_all = needs_all || (band.offset != 0 && band.nodata && is_usual(file));
      // The values stay raw, and the whole is scaled, so that a user's scale or offset can replace the product's.
      band.scale = 1;
      band.offset = 0;
    }
    const bool holds_codes = first.by_name_only && first.units.empty() && first.common_name.empty();
    const bool is_thermal = first.common_name.starts_with("lwir");
    needs_all = needs_all || is_thermal;
    layers.push_back({.raster = regridded(std::move(file), grid, holds_codes ? Resampling::nearest : resampling),
                      .bands = bands,
                      .nodata_rule = NodataRule::any,
                      .alpha = Alpha::mask,
                      .fills = is_thermal});
  }
  RasterInfo product = needs_all ? stacked(std::move(layers)) : stacked_bands(collect(layers, &StackLayer::raster));
  if (mask) {
    RasterInfo codes = read_raster_info(mask->file);
    codes.bands[0].scale = 1;
    codes.bands[0].offset = 0;
    product = masked(std::move(product), regridded(std::move(codes), grid, Resampling::nearest), mask->hides);
  }
  product.path = name;
  product.georeference = grid.georeference;
  for (size_t index = 0; index < calibrated.size(); ++index) {
    product.bands[index].scale = calibrated[index].scale;
    product.bands[index].offset = calibrated[index].offset;
  }
  return product;
}

RasterInfo stack_product(const fs::path& name, const std::vector<ProductBand>& bands,
                         const std::optional<QualityMask>& mask, Resampling resampling) {
  std::vector<RasterInfo> files;
  for (const ProductBand& band : bands) {
    RasterInfo& file = files.emplace_back(read_raster_info(band.file));
    const PixelType type = file.bands[0].type;
    file.bands = {band.info};
    file.bands[0].type = type;
    file.bands[0].nodata = band.nodata;
  }
  return stack_calibrated(name, std::move(files), mask, resampling, true);
}

bool is_bad_scene_class(int64_t code) { return code == 0 || code == 1 || code == 3 || (code >= 8 && code <= 10); }

bool is_bad_landsat_pixel(int64_t bits) { return (bits & 0b11111) != 0; }

void refuse_quality_mask(const fs::path& name, const std::string& reason) {
  throw Error(fmt::format("'{}' has no quality mask that delta reads: {}", name.string(), reason),
              "set images.quality_mask: false, or give a mask of your own in images.sources");
}

std::vector<GroupedValue> read_grouped_values(const fs::path& path) {
  std::vector<GroupedValue> values;
  std::vector<std::string> groups = {""};
  std::istringstream lines(read_small_file(path));
  for (std::string line; std::getline(lines, line);) {
    const size_t equals = line.find('=');
    if (equals == std::string::npos) continue;
    if (line.size() > kLongestLine || values.size() + groups.size() > kMostValues) {
      throw Error(fmt::format("'{}' is over the limit of {} values, or of {} characters in a line",
                              public_name(path).string(), format_count(kMostValues), format_count(kLongestLine)),
                  "check that it is the product's own metadata");
    }
    std::string key = trimmed(line.substr(0, equals), " \t");
    std::string value = trimmed(line.substr(equals + 1), " \t\r;\"");
    if (key == "GROUP" || key == "BEGIN_GROUP") {
      groups.push_back(std::move(value));
    } else if (key == "END_GROUP") {
      if (groups.size() > 1) groups.pop_back();
    } else {
      values.push_back({groups.back(), std::move(key), std::move(value)});
    }
  }
  return values;
}

double number_in(const ProductFiles& files, const std::string& text, const std::string& key) {
  const std::string digits = trimmed(text);
  char* end = nullptr;
  const double number = CPLStrtod(digits.c_str(), &end);
  if (!digits.empty() && *end == '\0' && std::isfinite(number)) return number;
  throw files.fault(digits.empty() ? fmt::format("has no {} in its metadata", key)
                                   : fmt::format("has '{}' for {}, which is no number", digits.substr(0, 40), key));
}

XmlFile::XmlFile(const fs::path& path) {
  const std::string text = read_small_file(path);
  const GdalFailures failures;
  root_.reset(CPLParseXMLString(text.c_str()), CPLDestroyXMLNode);
  failures.check_read(root_ != nullptr, public_name(path));
}

std::vector<const CPLXMLNode*> XmlFile::elements(std::string_view name) const {
  std::vector<const CPLXMLNode*> found;
  for (std::vector<const CPLXMLNode*> waiting = {root_.get()}; !waiting.empty();) {
    const CPLXMLNode* node = waiting.back();
    waiting.pop_back();
    if (node == nullptr) continue;
    waiting.insert(waiting.end(), {node->psNext, node->psChild});
    const std::string_view full = node->pszValue;
    if (node->eType == CXT_Element && full.substr(full.find(':') + 1) == name) found.push_back(node);
  }
  return found;
}

std::string text_of(const CPLXMLNode* element, const char* child) { return CPLGetXMLValue(element, child, ""); }

}  // namespace delta::imagery
