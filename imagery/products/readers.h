// Each kind of product, and what their readers share. For imagery/ only.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/error.h"
#include "imagery/products/products.h"

struct CPLXMLNode;

namespace delta::imagery {

struct ProductFiles {
  std::filesystem::path name;      // what the user knows it by
  std::filesystem::path folder;    // its top, which may be an archive or lie in one
  std::filesystem::path metadata;  // relative to that, as are the members
  std::vector<std::filesystem::path> members;

  // In full, those whose paths in lower case end so and hold `part`.
  std::vector<std::filesystem::path> find(std::string_view ending, std::string_view part = {}) const;
  // "'name' ..." with the usual hint.
  Error fault(const std::string& what) const;
  // Once for each product. It is no fault, since people download only the bands that they need.
  void warn_of_missing(const std::vector<std::string>& bands) const;
};

RasterInfo read_landsat(const ProductFiles& files, const ProductRequest& request);
RasterInfo read_sentinel1(const ProductFiles& files, const ProductRequest& request);
RasterInfo read_sentinel2(const ProductFiles& files, const ProductRequest& request);
RasterInfo read_worldview(const ProductFiles& files, const ProductRequest& request);
RasterInfo read_stac_item(const std::filesystem::path& path, const ProductRequest& request);

struct ProductBand {
  std::filesystem::path file;
  // Its name, common name, wavelength, units, scale, offset, and whether it is only read by name.
  BandInfo info;
  double nodata = 0;
};

struct QualityMask {
  std::filesystem::path file;
  std::function<bool(int64_t)> hides;
};

// On the grid of the finest band that is not only read by name. With `needs_all`, a pixel needs all of the chosen bands
// but the thermal ones, whose holes are missing values.
RasterInfo stack_calibrated(const std::filesystem::path& name, std::vector<RasterInfo> files,
                            const std::optional<QualityMask>& mask, Resampling resampling, bool needs_all);
// The same for files of one band each, all of which are needed.
RasterInfo stack_product(const std::filesystem::path& name, const std::vector<ProductBand>& bands,
                         const std::optional<QualityMask>& mask, Resampling resampling);

// Sentinel-2's scene classes for no data, defects, cloud shadows, clouds and cirrus.
bool is_bad_scene_class(int64_t code);
// Fill, dilated cloud, cirrus, cloud and cloud shadow, in the QA_PIXEL of Landsat's Collection 2.
bool is_bad_landsat_pixel(int64_t bits);

[[noreturn]] void refuse_quality_mask(const std::filesystem::path& name, const std::string& reason);

// The `key = value` lines of an MTL or IMD file, each with the innermost group that it stands in, in their order.
struct GroupedValue {
  std::string group;
  std::string key;
  std::string value;
};
std::vector<GroupedValue> read_grouped_values(const std::filesystem::path& path);

// Throws unless all of the text is a finite number.
double number_in(const ProductFiles& files, const std::string& text, const std::string& key);

class XmlFile {
 public:
  explicit XmlFile(const std::filesystem::path& path);
  // At any depth, in their order, whatever their namespace.
  std::vector<const CPLXMLNode*> elements(std::string_view name) const;

 private:
  std::shared_ptr<CPLXMLNode> root_;
};

// An element's own text, or that of a child or attribute. Empty if there is none.
std::string text_of(const CPLXMLNode* element, const char* child = "");

}  // namespace delta::imagery
