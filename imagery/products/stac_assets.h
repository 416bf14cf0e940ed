// What a STAC item says of its raster assets. For imagery/ only.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "imagery/rasters/spectrum.h"

namespace delta::imagery {

// With the defaults of its asset and its item.
struct StacBand {
  std::string name;
  std::string common_name;
  double wavelength = 0;
  std::optional<double> scale;
  std::optional<double> offset;
  std::optional<double> nodata;
};

struct StacAsset {
  std::string key;
  std::vector<std::filesystem::path> addresses;  // never empty; in the order in which to try them
  std::vector<StacBand> bands;                   // those that it lists, if any
  StacBand defaults;                             // for the others
  double pixel_size = 0;                         // 0 if it is not stated
  bool has_eo_bands = false;
  bool is_auxiliary = false;  // a mask or an angle, by its roles or its classes
  bool is_picture = false;    // rendered for the eye
  bool is_jpeg2000 = false;

  const StacBand& band(size_t index) const { return index < bands.size() ? bands[index] : defaults; }
};

struct StacItem {
  std::vector<StacAsset> assets;
  std::vector<StacBand> bands;  // listed for the whole item
  std::optional<Sensor> sensor;
  std::string product;  // its identifiers, collection and product type, in lower case
  std::string date;     // as 20240501
  // Of Sentinel-2.
  std::optional<bool> baseline_has_offset;
  std::optional<bool> offset_was_removed;
};

StacItem parse_stac_item(const std::filesystem::path& path);

}  // namespace delta::imagery
