// A STAC item, whose raster assets become the bands of one scene.
#include <cpl_json.h>
#include <cpl_string.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/buckets.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/composites/composite.h"
#include "imagery/files.h"
#include "imagery/gdal_dataset.h"
#include "imagery/locations.h"
#include "imagery/products/readers.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

struct Asset {
  std::string key;
  fs::path file;
  CPLJSONObject fields;

  // STAC 1.1 has one list, `bands`, with prefixed keys; 1.0 has a list for each extension.
  CPLJSONObject of_band(int band, const std::string& extension, const std::string& name) const {
    for (const std::string& list : {std::string("bands"), extension + ":bands"}) {
      const CPLJSONArray bands = fields.GetArray(list);
      if (!bands.IsValid() || band >= bands.Size()) continue;
      for (const std::string& spelling : {extension + ":" + name, name}) {
        if (bands[band].GetObj(spelling).IsValid()) return bands[band].GetObj(spelling);
      }
    }
    return fields.GetObj(name == "nodata" ? name : extension + ":" + name);
  }

  bool is_spectral() const {
    return fields.GetArray("eo:bands").IsValid() || of_band(0, "eo", "common_name").IsValid() ||
           of_band(0, "eo", "center_wavelength").IsValid();
  }
};

bool has_role(const CPLJSONObject& asset, const char* role) {
  const CPLJSONArray roles = asset.GetArray("roles");
  for (int index = 0; roles.IsValid() && index < roles.Size(); ++index) {
    if (roles[index].ToString() == role) return true;
  }
  return false;
}

fs::path resolved(const std::string& href, const fs::path& item) {
  // An item from a server has no business with this machine's files.
  for (const std::string_view start : {"file:///", "file://localhost/"}) {
    if (is_url(item) || is_bucket_url(item) || !href.starts_with(start)) continue;
    // GDAL would take a plus for a space, as in a query.
    std::string escaped;
    for (const char letter : href.substr(start.size() - 1)) escaped += letter == '+' ? "%2B" : std::string(1, letter);
    const std::unique_ptr<char, decltype(&VSIFree)> path(CPLUnescapeString(escaped.c_str(), nullptr, CPLES_URL),
                                                         VSIFree);
    return path.get();
  }
  if (href.find("://") != std::string::npos) return href;
  if (is_bucket_url(item)) return normal_bucket_url(item.parent_path().string() + "/" + href);
  if (!is_url(item)) return (item.parent_path() / href).lexically_normal();
  const std::string url = item.string().substr(0, item.string().find('?'));
  const size_t path_start = std::min(url.find('/', url.find("://") + 3), url.size());
  return url.substr(0, path_start) +
         (fs::path(url.substr(path_start)).parent_path() / href).lexically_normal().string();
}

std::vector<Asset> raster_assets(const CPLJSONObject& item, const fs::path& path) {
  std::vector<Asset> assets;
  std::vector<Asset> pictures;
  for (const CPLJSONObject& fields : item.GetObj("assets").GetChildren()) {
    const Asset asset{fields.GetName(), resolved(fields.GetString("href"), path), fields};
    const std::string type = fields.GetString("type");
    const bool is_raster = type.empty() ? has_raster_extension(public_name(asset.file))
                                        : type.starts_with("image/tiff") || type.starts_with("image/jp2");
    // A catalogue may list each band a second time, in a store that needs credentials.
    const bool is_reachable = is_url(asset.file) || (is_bucket_url(path) && is_bucket_url(asset.file)) ||
                              asset.file.string().find("://") == std::string::npos;
    // An item from a server has no business with this machine's files.
    if (!is_raster || !is_reachable || is_gdal_name(asset.file) || has_role(fields, "thumbnail")) continue;
    (has_role(fields, "visual") || has_role(fields, "overview") || asset.key == "visual" ? pictures : assets)
        .push_back(asset);
  }
  if (assets.empty() && !pictures.empty()) pictures.erase(pictures.begin() + 1, pictures.end());
  return assets.empty() ? pictures : assets;
}

RasterInfo read_asset(const Asset& asset, bool by_name_only) {
  RasterInfo file = read_raster_info(asset.file);
  for (int index = 0; index < std::ssize(file.bands); ++index) {
    BandInfo& band = file.bands[index];
    const std::string own_name = asset.of_band(index, "eo", "name").ToString(band.name);
    band.name = file.bands.size() == 1 ? asset.key
                : own_name.empty()     ? fmt::format("{}.{}", asset.key, index + 1)
                                       : own_name;
    band.common_name = asset.of_band(index, "eo", "common_name").ToString();
    band.scale = asset.of_band(index, "raster", "scale").ToDouble(band.scale);
    band.offset = asset.of_band(index, "raster", "offset").ToDouble(band.offset);
    const CPLJSONObject nodata = asset.of_band(index, "raster", "nodata");
    if (nodata.IsValid() && nodata.GetType() != CPLJSONObject::Type::String) band.nodata = nodata.ToDouble();
    band.by_name_only = by_name_only;
  }
  return file;
}

// For one that is only read by name, and so need not stop those who do not want it.
std::optional<RasterInfo> read_spare_asset(const Asset& asset, const fs::path& item) {
  try {
    return read_asset(asset, true);
  } catch (const Error& error) {
    log::note(fmt::format("The asset '{}' of '{}' is left out: {}", asset.key, item.string(), error.what()));
    return std::nullopt;
  }
}

}  // namespace

RasterInfo read_stac_item(const fs::path& path, const ProductRequest& request) {
  const fs::path name = public_name(path);
  const std::string text = read_small_file(path);
  CPLJSONDocument document;
  if (const GdalFailures silenced; text.empty() || !document.LoadMemory(text) ||
                                   document.GetRoot().GetString("type") != "Feature" ||
                                   !document.GetRoot().GetObj("assets").IsValid()) {
    throw Error(fmt::format("'{}' is no STAC item", name.string()),
                "name an item's JSON, and not a catalogue's, a collection's or a search's");
  }
  const std::vector<Asset> assets = raster_assets(document.GetRoot(), path);
  if (assets.empty()) {
    throw Error(
        fmt::format("the STAC item '{}' has no GeoTIFF or JPEG 2000 assets on disk or at http(s) URLs", name.string()),
        "download its assets, or use a catalogue that serves them over https");
  }
  const bool has_spectral = std::ranges::any_of(assets, &Asset::is_spectral);
  std::vector<RasterInfo> files;
  std::optional<Grid> grid;
  std::optional<RasterInfo> quality;
  for (const Asset& asset : assets) {
    const bool holds_codes = lower_case(asset.key) == "scl" || lower_case(asset.key) == "qa_pixel";
    const bool by_name_only = holds_codes || (has_spectral && !asset.is_spectral());
    const bool is_needed = !by_name_only || (holds_codes && request.quality_mask);
    std::optional<RasterInfo> read = is_needed ? read_asset(asset, by_name_only) : read_spare_asset(asset, name);
    if (!read) continue;
    const RasterInfo& file = files.emplace_back(std::move(*read));
    if (!file.bands[0].by_name_only && (!grid || file.size.area() > grid->size.area())) grid = grid_of(file);
    if (holds_codes) quality = file;
  }
  if (files.empty()) {
    throw Error(fmt::format("no asset of the STAC item '{}' can be read", name.string()), "check their hrefs");
  }
  if (!grid) grid = grid_of(files[0]);
  // Nor does a spare asset that has no place on that grid matter.
  std::erase_if(files, [&](const RasterInfo& file) {
    return file.bands[0].by_name_only && !is_placed(file.georeference) && file.size != grid->size;
  });
  // The whole is scaled, so that a user's scale or offset can replace the item's.
  std::map<std::string, BandInfo> scaled;
  for (RasterInfo& file : files) {
    for (BandInfo& band : file.bands) {
      scaled.emplace(band.name, band);
      band.scale = 1;
      band.offset = 0;
    }
    const Resampling resampling = file.bands[0].by_name_only ? Resampling::nearest : request.resampling;
    file = regridded(std::move(file), *grid, resampling);
  }
  RasterInfo item = stacked_bands(std::move(files));
  if (request.quality_mask) {
    if (!quality) refuse_quality_mask(name, "it has no asset named scl or qa_pixel");
    const auto hides = lower_case(quality->bands[0].name) == "scl" ? is_bad_scene_class : is_bad_landsat_pixel;
    item = masked(std::move(item), regridded(*quality, *grid, Resampling::nearest), hides);
  }
  for (BandInfo& band : item.bands) {
    band.scale = scaled.at(band.name).scale;
    band.offset = scaled.at(band.name).offset;
  }
  item.path = name;
  item.georeference = grid->georeference;
  return item;
}

}  // namespace delta::imagery
