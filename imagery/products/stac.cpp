// A STAC item, whose raster assets become the bands of one scene.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "base/files/buckets.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/grids/grid_mapping.h"
#include "imagery/products/readers.h"
#include "imagery/products/sentinel2.h"
#include "imagery/products/stac_assets.h"
#include "imagery/rasters/band_identity.h"

namespace delta::imagery {
namespace {

struct Part {
  const StacAsset* asset;
  std::vector<BandInfo> bands;  // as far as the item describes them
  bool by_name_only = false;
  std::optional<RasterInfo> file;
};

// Catalogues call all of Sentinel-2's red edges `rededge`, and Landsat's near infrared `nir08`.
const SensorBand* sensors_band(Sensor sensor, const StacAsset& asset, const StacBand& band, bool is_alone) {
  std::vector<std::string> names = {band.name};
  if (is_alone) names.push_back(asset.key);
  const SpectralRange* range = range_named(band.common_name);
  for (const std::string& name : names) {
    const SensorBand* known = band_of(sensor, band_number_in(name));
    // Some number the bands of a picture from 1.
    if (known != nullptr && (range == nullptr || range->name == "rededge" || range->holds(known->wavelength) ||
                             (range->name == "nir08" && known->common_name == std::string_view("nir"))))
      return known;
  }
  for (std::string& name : names) name = common_name_in(name);
  names.insert(names.begin(), band.common_name);
  for (const std::string& name : names) {
    for (const SensorBand& known : bands_of(sensor)) {
      const bool is_landsats_nir = sensor != Sensor::sentinel2 && name == "nir08";
      if (!name.empty() && (is_landsats_nir ? "nir" : name) == known.common_name) return &known;
    }
  }
  for (const SensorBand& known : bands_of(sensor)) {
    if (std::abs(known.wavelength - band.wavelength) < 0.015 * band.wavelength) return &known;
  }
  return is_alone ? band_of(sensor, band_number_in(public_name(asset.addresses[0]).stem().string())) : nullptr;
}

bool is_auxiliary(const StacAsset& asset) {
  const StacBand& band = asset.band(0);
  if (!band.common_name.empty() || band.wavelength > 0) return asset.is_auxiliary && !asset.has_eo_bands;
  return asset.is_auxiliary || (common_name_in(asset.key).empty() && has_auxiliary_word(asset.key));
}

// Without one, its `nir08` is its near infrared.
bool has_broad_nir(const StacItem& item) {
  return std::ranges::any_of(item.assets, [](const StacAsset& asset) {
    return std::ranges::count(asset.bands, "nir", &StacBand::common_name) > 0 || common_name_in(asset.key) == "nir";
  });
}

// `count` is the number of the asset's bands.
std::vector<BandInfo> describe_bands(const StacItem& item, const StacAsset& asset, size_t count) {
  // The item's own list is the default of an asset that has as many.
  const bool takes_items = asset.bands.empty() && item.bands.size() == count && (count > 1 || item.assets.size() == 1);
  std::vector<BandInfo> bands;
  for (size_t index = 0; index < count; ++index) {
    const StacBand& listed = takes_items ? item.bands[index] : asset.band(index);
    const bool is_alone = count == 1;
    // Such a name only counts the bands.
    const bool has_name = !listed.name.empty() && !(is_alone && lower_case(listed.name) == "b1" && asset.key != "B1");
    const std::string name = has_name ? listed.name : is_alone ? asset.key : "";
    BandInfo& band = bands.emplace_back(BandInfo{.name = name,
                                                 .nodata = listed.nodata,
                                                 .scale = listed.scale.value_or(NAN),
                                                 .offset = listed.offset.value_or(NAN),
                                                 .common_name = listed.common_name});
    band.wavelength = listed.common_name == "pan" ? 0 : listed.wavelength;
    if (is_alone) band.asset = asset.key;
    if (is_auxiliary(asset)) continue;
    if (const SensorBand* known = item.sensor ? sensors_band(*item.sensor, asset, listed, is_alone) : nullptr) {
      band.name = known->name;
      identify_as(band, known->common_name, known->wavelength);
    } else if (const std::string keyed = is_alone ? common_name_in(asset.key) : "";
               band.common_name.empty() || (!keyed.empty() && band.common_name == "rededge")) {
      band.common_name = keyed;
    } else if (band.common_name == "nir08" && !has_broad_nir(item)) {
      const SpectralRange& narrow = *range_named("nir08");
      band.common_name = "nir";
      if (!narrow.holds(band.wavelength)) band.wavelength = narrow.middle;
    }
  }
  if (!is_auxiliary(asset)) identify_by_names(bands);
  return bands;
}

RasterInfo open_asset(const StacAsset& asset) {
  std::optional<Error> first;
  for (const fs::path& address : asset.addresses) {
    try {
      return read_raster_info(address);
    } catch (const Error& error) {
      if (!first) first = error;
    }
  }
  throw Error(*first);
}

// What the item says of a band comes before what its file says.
void open_part(const StacItem& item, Part& part) {
  if (part.file) return;
  RasterInfo file = open_asset(*part.asset);
  part.bands = describe_bands(item, *part.asset, file.bands.size());
  for (size_t index = 0; index < file.bands.size(); ++index) {
    BandInfo& band = file.bands[index];
    const BandInfo& listed = part.bands[index];
    if (!listed.name.empty()) band.name = listed.name;
    if (band.name.empty()) band.name = fmt::format("{}.{}", part.asset->key, index + 1);
    if (is_identified(listed) || is_auxiliary(*part.asset)) identify_as(band, listed.common_name, listed.wavelength);
    if (!std::isnan(listed.scale)) band.scale = listed.scale;
    if (!std::isnan(listed.offset)) band.offset = listed.offset;
    if (listed.nodata) band.nodata = listed.nodata;
    band.asset = part.asset->key;
  }
  part.file = std::move(file);
}

std::vector<Part> parts_of(const StacItem& item) {
  std::vector<Part> parts;
  for (const StacAsset& asset : item.assets) {
    if (!asset.is_picture)
      parts.push_back({&asset, describe_bands(item, asset, std::max<size_t>(1, asset.bands.size()))});
  }
  const auto is_data = [](const Part& part) { return !is_auxiliary(*part.asset); };
  const auto picture = std::ranges::find(item.assets, true, &StacAsset::is_picture);
  if (std::ranges::none_of(parts, is_data) && picture != item.assets.end()) parts.push_back({&*picture, {BandInfo()}});

  const auto is_spectral = [&](const Part& part) { return is_data(part) && is_identified(part.bands[0]); };
  const auto has_eo_bands = [&](const Part& part) { return is_data(part) && part.asset->has_eo_bands; };
  const auto is_listed = [&](const Part& part) {
    return is_spectral(part) && (!part.asset->bands.empty() || item.sensor);
  };
  const bool has_spectral = std::ranges::any_of(parts, is_listed);
  const bool any_has_eo_bands = std::ranges::any_of(parts, has_eo_bands);
  const bool has_data =
      std::ranges::any_of(parts, [&](const Part& part) { return is_data(part) || part.asset->is_picture; });
  for (Part& part : parts) {
    const bool is_numbered = has_eo_bands(part) && !band_number_in(part.bands[0].name).empty();
    const bool is_band = has_spectral       ? is_spectral(part) || is_numbered
                         : any_has_eo_bands ? has_eo_bands(part)
                                            : is_data(part);
    part.by_name_only = has_data && !is_band && !part.asset->is_picture;
  }
  return parts;
}

bool are_one_band(const BandInfo& first, const BandInfo& second) {
  if (!first.name.empty() && first.name == second.name && first.common_name == second.common_name) return true;
  const bool is_generic = first.wavelength == 0 && (first.common_name.empty() || first.common_name == "rededge");
  return !is_generic && first.common_name == second.common_name && first.wavelength == second.wavelength;
}

bool needs_credentials(const Part& part, const fs::path& item) {
  return is_bucket_url(part.asset->addresses[0]) && !is_bucket_url(item);
}

// Whether the first is the better source of a band that both have.
bool is_better(const StacItem& item, Part& first, Part& second, const fs::path& path) {
  if (needs_credentials(first, path) != needs_credentials(second, path)) return needs_credentials(second, path);
  if (first.bands.size() != second.bands.size()) return first.bands.size() > second.bands.size();
  double own = first.asset->pixel_size;
  double other = second.asset->pixel_size;
  if (own == 0 || other == 0) {
    open_part(item, first);
    open_part(item, second);
    own = static_cast<double>(second.file->size.area());
    other = static_cast<double>(first.file->size.area());
  }
  // By the key at last, so that the order of the assets does not matter.
  const auto rank = [](double size, const StacAsset& asset) {
    return std::tuple(size, asset.is_jpeg2000, asset.key.find("nbart") == std::string::npos, asset.key.size(),
                      asset.key);
  };
  return rank(own, *first.asset) < rank(other, *second.asset);
}

// A band may be listed at several resolutions, in several formats, or with several corrections.
void drop_repeats(const StacItem& item, std::vector<Part>& parts, const fs::path& path) {
  const auto repeats = [](const Part& part, const Part& other) {
    return std::ranges::all_of(part.bands, [&](const BandInfo& band) {
      return std::ranges::any_of(other.bands, [&](const BandInfo& own) { return are_one_band(band, own); });
    });
  };
  std::set<const StacAsset*> dropped;
  for (Part& part : parts) {
    for (Part& other : parts) {
      if (&part == &other || part.by_name_only || other.by_name_only || dropped.contains(other.asset)) continue;
      if (!repeats(part, other) || !is_better(item, other, part, path)) continue;
      dropped.insert(part.asset);
      log::verbose(fmt::format("The asset '{}' repeats '{}'", part.asset->key, other.asset->key));
      // One that is as fine holds other values, and can be chosen by its key.
      const bool is_variant = part.file && other.file ? part.file->size == other.file->size
                                                      : part.asset->pixel_size == other.asset->pixel_size;
      part.by_name_only = is_variant && part.asset->is_jpeg2000 == other.asset->is_jpeg2000;
      break;
    }
  }
  std::erase_if(parts, [&](const Part& part) { return dropped.contains(part.asset) && !part.by_name_only; });
}

// As in the products: what is of another kind or resolution than the reflected bands.
bool is_special(const StacItem& item, const BandInfo& band) {
  return band.common_name == "pan" || band.common_name.starts_with("lwir") ||
         (item.sensor == Sensor::land_imager && band.common_name == "cirrus");
}

void sort_by_spectrum(std::vector<Part>& parts) {
  std::ranges::stable_sort(parts, {}, [](const Part& part) {
    const BandInfo& band = part.bands[0];
    const SpectralRange* range = range_named(band.common_name);
    const double wavelength = band.wavelength > 0 ? band.wavelength : range != nullptr ? range->middle : INFINITY;
    const size_t polarisation = band.common_name.empty() ? 0 : std::string_view("vv vh hh hv").find(band.common_name);
    const std::string number = band_number_in(band.name);
    return std::tuple(part.by_name_only, wavelength, polarisation, number.empty() ? 0 : std::stoi(number));
  });
}

// A spare band need not stop those who do not want it, and must not pass for one of the others.
void open_spare(const StacItem& item, Part& part, const std::vector<Part>& parts, const fs::path& name) {
  try {
    open_part(item, part);
  } catch (const Error& error) {
    log::note(fmt::format("The asset '{}' of '{}' is left out: {}", part.asset->key, name.string(), error.what()));
    return;
  }
  for (size_t index = 0; index < part.file->bands.size(); ++index) {
    BandInfo& band = part.file->bands[index];
    const auto has_it = [&](const Part& other) {
      return &other != &part && other.file && (!other.by_name_only || &other < &part) &&
             std::ranges::any_of(other.file->bands, [&](const BandInfo& own) { return are_one_band(band, own); });
    };
    if (std::ranges::none_of(parts, has_it)) continue;
    band.name = part.file->bands.size() == 1 ? band.asset : fmt::format("{}.{}", band.asset, index + 1);
    band.common_name.clear();
    band.wavelength = 0;
  }
}

std::optional<QualityMask> quality_mask_of(const std::vector<Part>& parts, const fs::path& name) {
  for (const char* key : {"scl", "scl_20m", "scl-20m", "qa_pixel"}) {
    const auto part = std::ranges::find(parts, key, [](const Part& each) { return lower_case(each.asset->key); });
    if (part == parts.end()) continue;
    return QualityMask{open_asset(*part->asset).source(), key[0] == 's' ? is_bad_scene_class : is_bad_landsat_pixel};
  }
  refuse_quality_mask(name, "it has no asset named scl or qa_pixel");
}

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

// Sets the scale, offset and units of Sentinel-2 and Landsat, which catalogues omit or get wrong. `files` are those of
// the `assets`. False if the item is of neither product.
bool calibrate_assets(const StacItem& item, const std::vector<const StacAsset*>& assets, std::vector<RasterInfo>& files,
                      const ProductRequest& request, const fs::path& name) {
  if (request.calibration == Calibration::none) return false;
  if (item.sensor == Sensor::sentinel2) return calibrate_sentinel2(item, assets, files, request, name);
  return item.sensor && calibrate_landsat(item, files, request);
}

}  // namespace

RasterInfo read_stac_item(const fs::path& path, const ProductRequest& request) {
  const fs::path name = public_name(path);
  const StacItem item = parse_stac_item(path);
  std::vector<Part> parts = parts_of(item);
  if (parts.empty()) {
    throw Error(fmt::format("the STAC item '{}' has no GeoTIFF or JPEG 2000 assets on disk, or at http(s), s3:// or "
                            "gs:// URLs",
                            name.string()),
                "download its assets, or use a catalogue that serves them in one of these ways");
  }
  drop_repeats(item, parts, path);
  const auto is_usual = [&](const Part& part) { return !part.by_name_only && !is_special(item, part.bands[0]); };
  if (std::ranges::any_of(parts, is_usual)) {
    for (Part& part : parts) part.by_name_only = !is_usual(part);
  }
  sort_by_spectrum(parts);
  const std::optional<QualityMask> mask = request.quality_mask ? quality_mask_of(parts, name) : std::nullopt;

  std::vector<RasterInfo> files;
  std::vector<const StacAsset*> assets;
  for (Part& part : parts) {
    if (!part.by_name_only) {
      open_part(item, part);
    } else if (!needs_credentials(part, path) || needs_credentials(parts[0], path)) {
      open_spare(item, part, parts, name);
    }
    // Nor does a spare asset matter that has no place beside the others.
    if (!part.file || (part.by_name_only && !is_placed(part.file->georeference) && part.file->size != files[0].size))
      continue;
    for (BandInfo& band : files.emplace_back(*part.file).bands) band.by_name_only = part.by_name_only;
    assets.push_back(part.asset);
  }
  const bool is_product = calibrate_assets(item, assets, files, request, name);
  return stack_calibrated(name, std::move(files), mask, request.resampling, is_product);
}

}  // namespace delta::imagery
