// The scale, offset and units of the catalogues' Sentinel-2 and Landsat.
#include <algorithm>
#include <cmath>

#include "imagery/products/sentinel2_offset.h"
#include "imagery/products/stac_assets.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

bool mentions(const StacItem& item, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(parts, [&](const char* part) { return item.product.find(part) != std::string::npos; });
}

// Products that are made from these, such as HLS, have signed or floating-point values.
bool holds_sensors_numbers(const RasterInfo& file) {
  const BandInfo& band = file.bands[0];
  return band.type == PixelType::uint16 && band.wavelength > 0 && (band.scale == 1 || std::abs(band.scale) < 0.01);
}

void calibrate(BandInfo& band, double scale, double offset, const char* units, const ProductRequest& request) {
  band.nodata = band.nodata.value_or(0);
  const bool is_corrected = request.calibration == Calibration::corrected;
  if (is_corrected || band.scale != 1) band.units = units;
  if (!is_corrected) return;
  band.scale = scale;
  band.offset = offset;
}

std::optional<double> offset_of(const StacItem& item, const StacAsset& asset, const std::vector<RasterInfo>& files,
                                const fs::path& name) {
  const BandInfo& band = files[0].bands[0];
  // Earth Search changes only its own GeoTIFFs, and lists the offset all the same.
  if (item.offset_was_removed == true && !asset.is_jpeg2000) return 0;
  const bool is_listed = asset.band(0).offset || band.offset != 0;
  // An offset of 0 beside a late baseline may be a default that nobody set.
  const bool is_doubtful = band.offset == 0 && item.baseline_has_offset == true;
  const std::optional<bool> lists_offset = is_listed && !is_doubtful ? band.offset != 0 : item.baseline_has_offset;
  return sentinel2_offset({name.string(), lists_offset, item.date}, files);
}

bool calibrate_sentinel2(const StacItem& item, const std::vector<const StacAsset*>& assets,
                         std::vector<RasterInfo>& files, const ProductRequest& request, const fs::path& name) {
  std::vector<RasterInfo> own;
  std::ranges::copy_if(files, std::back_inserter(own), holds_sensors_numbers);
  if (own.empty()) return false;
  const bool is_level_1 = mentions(item, {"l1c", "msi1c"});
  const bool is_level_2 = mentions(item, {"l2a", "msi2a"}) || item.offset_was_removed.has_value();
  if (!is_level_1 && !is_level_2 && !item.baseline_has_offset && own[0].bands[0].offset == 0) return false;
  const StacAsset& asset = *assets[std::ranges::find_if(files, holds_sensors_numbers) - files.begin()];
  const BandInfo& listed = own[0].bands[0];
  const std::optional<double> offset = request.has_own_offset ? 0 : offset_of(item, asset, own, name);
  if (!offset && !request.trained_offset) refuse_unknown_offset(name.string());
  if (offset && !request.has_own_offset && request.calibration != Calibration::corrected) {
    check_trained_offset(name.string(), *offset,
                         listed.scale == 1 ? request.trained_offset.value_or(0) : listed.offset / listed.scale);
  }
  const char* units = is_level_1 == is_level_2 ? kReflectance : is_level_1 ? kToaReflectance : kSurfaceReflectance;
  for (RasterInfo& file : files) {
    if (!holds_sensors_numbers(file)) continue;
    for (BandInfo& band : file.bands) {
      const double scale = band.scale == 1 ? kSentinel2Scale : band.scale;
      calibrate(band, scale, offset.value_or(request.trained_offset.value_or(0)) * scale, units, request);
    }
  }
  return true;
}

// The factors of Collection 2 at level 2 are the same for every scene, and USGS's items do not list them.
bool calibrate_landsat(const StacItem& item, std::vector<RasterInfo>& files, const ProductRequest& request) {
  if (!mentions(item, {"l2sp", "l2sr", "c2-l2", "c2l2"})) return false;
  for (RasterInfo& file : files) {
    if (!holds_sensors_numbers(file)) continue;
    for (BandInfo& band : file.bands) {
      const bool is_thermal = band.common_name.starts_with("lwir");
      const std::pair usual = is_thermal ? std::pair(0.00341802, 149.0) : std::pair(0.0000275, -0.2);
      const auto [scale, offset] = band.scale != 1 ? std::pair(band.scale, band.offset) : usual;
      calibrate(band, scale, offset, is_thermal ? kKelvin : kSurfaceReflectance, request);
    }
  }
  return true;
}

}  // namespace

bool calibrate_assets(const StacItem& item, const std::vector<const StacAsset*>& assets, std::vector<RasterInfo>& files,
                      const ProductRequest& request, const fs::path& name) {
  if (request.calibration == Calibration::none) return false;
  if (item.sensor == Sensor::sentinel2) return calibrate_sentinel2(item, assets, files, request, name);
  return item.sensor && calibrate_landsat(item, files, request);
}

}  // namespace delta::imagery
