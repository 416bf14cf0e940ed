#include "imagery/products/stac_assets.h"

#include <cpl_json.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/collect.h"
#include "base/files/buckets.h"
#include "base/wording.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/gdal/locations.h"
#include "imagery/products/sentinel2.h"

namespace delta::imagery {
namespace {

using Json = CPLJSONObject;
using Type = CPLJSONObject::Type;
// From the most particular to the most general.
using Scopes = std::vector<Json>;

std::vector<Json> list_in(const Json& holder, const char* key) {
  const CPLJSONArray array = holder.GetArray(key);
  std::vector<Json> items;
  for (int index = 0; array.IsValid() && index < array.Size(); ++index) items.push_back(array[index]);
  return items;
}

bool is_number(const Json& value) {
  return value.GetType() == Type::Integer || value.GetType() == Type::Long || value.GetType() == Type::Double;
}

// STAC 1.1 gives a key the prefix of its extension, and 1.0 does not.
std::optional<double> number_in(const Scopes& scopes, const std::string& prefix, const std::string& key) {
  for (const Json& scope : scopes) {
    for (const Json& value : {scope.GetObj(prefix + key), scope.GetObj(key)}) {
      if (is_number(value)) return value.ToDouble();
    }
  }
  return std::nullopt;
}

std::string text_in(const Scopes& scopes, std::initializer_list<const char*> keys) {
  for (const Json& scope : scopes) {
    for (const char* key : keys) {
      if (scope.GetObj(key).GetType() == Type::String) return scope.GetString(key);
    }
  }
  return "";
}

// `own` describe the band itself, and `outer` are its asset and its item.
StacBand band_from(const Scopes& own, const Scopes& outer) {
  Scopes all = own;
  all.insert(all.end(), outer.begin(), outer.end());
  double wavelength = number_in(all, "eo:", "center_wavelength").value_or(0);
  // Some catalogues give nanometres.
  if (wavelength > 100) wavelength /= 1000;
  return {text_in(own, {"name"}),
          common_name_in(text_in(all, {"eo:common_name", "common_name"})),
          std::max(wavelength, 0.0),
          number_in(all, "raster:", "scale"),
          number_in(all, "raster:", "offset"),
          number_in(all, "raster:", "nodata")};
}

// STAC 1.1 has one list, `bands`, and 1.0 a list for each extension.
std::vector<Scopes> listed_bands(const Json& holder) {
  std::vector<Scopes> bands;
  for (const char* key : {"bands", "eo:bands", "raster:bands"}) {
    const std::vector<Json> list = list_in(holder, key);
    bands.resize(std::max(bands.size(), list.size()));
    for (size_t index = 0; index < list.size(); ++index) bands[index].push_back(list[index]);
  }
  return bands;
}

// An asset may only name one of the item's bands, or before STAC 1.0 give its index.
void add_items_band(Scopes& band, const std::string& key, const std::vector<Scopes>& of_item) {
  std::string name = text_in(band, {"name"});
  if (name.empty()) name = key;
  for (size_t index = 0; index < of_item.size(); ++index) {
    const auto is_its_index = [&](const Json& entry) { return is_number(entry) && entry.ToDouble() == index; };
    if (text_in(of_item[index], {"name"}) != name && std::ranges::none_of(band, is_its_index)) continue;
    band.insert(band.end(), of_item[index].begin(), of_item[index].end());
    return;
  }
}

fs::path resolved(const std::string& href, const fs::path& item) {
  // An item from a server has no business with this machine's files.
  for (const std::string_view start : {"file:///", "file://localhost/"}) {
    if (is_remote(item) || !href.starts_with(start)) continue;
    // GDAL would take a plus for a space, as in a query.
    std::string escaped;
    for (const char letter : href.substr(start.size() - 1)) escaped += letter == '+' ? "%2B" : std::string(1, letter);
    return take_text(CPLUnescapeString(escaped.c_str(), nullptr, CPLES_URL));
  }
  if (href.find("://") != std::string::npos) return href;
  if (is_bucket_url(item)) return normal_bucket_url(item.parent_path().string() + "/" + href);
  if (!is_url(item)) return (item.parent_path() / href).lexically_normal();
  const std::string url = item.string().substr(0, item.string().find('?'));
  const size_t path_start = std::min(url.find('/', url.find("://") + 3), url.size());
  return url.substr(0, path_start) +
         (fs::path(url.substr(path_start)).parent_path() / href).lexically_normal().string();
}

// Buckets come last, as they may need credentials, and so do the alternates that say that they need some.
std::vector<fs::path> addresses_of(const Json& asset, const fs::path& item) {
  std::vector<std::pair<int, fs::path>> ranked;
  Scopes places = asset.GetObj("alternate").GetChildren();
  places.insert(places.begin(), asset);
  for (const Json& place : places) {
    const std::string href = text_in({place}, {"href"});
    const fs::path address = href.empty() ? fs::path() : resolved(href, item);
    const bool is_local = address.string().find("://") == std::string::npos;
    if (href.empty() || (is_local ? is_gdal_name(address) : !is_url(address) && !is_bucket_url(address))) continue;
    const bool is_guarded = !ranked.empty() && !list_in(place, "auth:refs").empty();
    ranked.emplace_back(is_guarded ? 2 : is_bucket_url(address) && !is_bucket_url(item) ? 1 : 0, address);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<int, fs::path>::first);
  return collect(ranked, &std::pair<int, fs::path>::second);
}

bool has_role(const Json& asset, std::initializer_list<std::string_view> wanted) {
  return std::ranges::any_of(list_in(asset, "roles"), [&](const Json& role) {
    return std::ranges::any_of(wanted, [&](std::string_view part) { return role.ToString().find(part) != part.npos; });
  });
}

double pixel_size_of(const Json& asset, const std::vector<Scopes>& bands) {
  const std::vector<Json> transform = list_in(asset, "proj:transform");
  if (!transform.empty() && is_number(transform[0])) return std::abs(transform[0].ToDouble());
  Scopes scopes = bands.empty() ? Scopes() : bands[0];
  scopes.insert(scopes.begin(), asset);
  return number_in(scopes, "raster:", "spatial_resolution").value_or(number_in({asset}, "eo:", "gsd").value_or(0));
}

std::optional<StacAsset> parse_asset(const Json& fields, const Json& properties, const fs::path& path) {
  StacAsset asset{fields.GetName(), addresses_of(fields, path)};
  if (asset.addresses.empty() || has_role(fields, {"thumbnail"})) return std::nullopt;
  const std::string type = lower_case(text_in({fields}, {"type"}));
  const auto type_has = [&](const char* part) { return type.find(part) != type.npos; };
  const fs::path file = public_name(asset.addresses[0]);
  asset.is_jpeg2000 = type_has("jp2") || type_has("jpeg2000") || lower_case(file.extension().string()) == ".jp2";
  const bool says_nothing = type.empty() || type_has("octet-stream");
  if (says_nothing ? !has_raster_extension(file) : !type_has("tif") && !asset.is_jpeg2000) return std::nullopt;

  std::vector<Scopes> bands = listed_bands(fields);
  const std::vector<Scopes> of_item = listed_bands(properties);
  if (bands.empty()) bands.emplace_back();
  for (Scopes& band : bands) add_items_band(band, asset.key, of_item);
  if (bands[0].empty()) bands.clear();
  for (const Scopes& band : bands) asset.bands.push_back(band_from(band, {fields, properties}));
  asset.defaults = band_from({}, {fields, properties});
  asset.pixel_size = pixel_size_of(fields, bands);
  asset.has_eo_bands = !list_in(fields, "eo:bands").empty();

  Scopes own = bands.empty() ? Scopes() : bands[0];
  own.push_back(fields);
  const auto has_classes = [](const Json& scope) {
    return scope.GetObj("classification:classes").IsValid() || scope.GetObj("classification:bitfields").IsValid();
  };
  asset.is_auxiliary = std::ranges::any_of(own, has_classes) ||
                       has_role(fields, {"mask", "cloud", "snow-ice", "saturation", "quality", "angle", "azimuth"}) ||
                       (has_role(fields, {"metadata"}) && !has_role(fields, {"reflectance"}) && !asset.has_eo_bands);
  const std::vector<std::string> words = plain_words(asset.key);
  asset.is_picture = has_role(fields, {"visual", "overview"}) ||
                     std::ranges::any_of(std::array{"visual", "tci", "preview", "overview", "browse"},
                                         [&](const char* word) { return std::ranges::count(words, word) > 0; });
  return asset;
}

void describe_product(const Json& root, StacItem& item) {
  const Json properties = root.GetObj("properties");
  std::vector<std::string> names = {text_in({root}, {"id"}), text_in({root}, {"collection"})};
  for (const char* key : {"s2:product_uri", "sentinel:product_id", "s2:product_type", "product:type", "platform",
                          "constellation", "mission", "landsat:scene_id", "landsat:correction"}) {
    names.push_back(text_in({properties}, {key}));
  }
  for (const Json& instrument : list_in(properties, "instruments")) names.push_back(instrument.ToString());
  for (const std::string& name : names) {
    if (!item.sensor) item.sensor = sensor_in(name);
    if (!item.baseline_has_offset) item.baseline_has_offset = baseline_has_offset(name);
  }
  item.product = lower_case(join(names, " "));
  if (std::ranges::count(plain_words(item.product), "mss") > 0) item.sensor.reset();
  item.date = text_in({properties}, {"datetime", "start_datetime"}).substr(0, 10);
  std::erase(item.date, '-');

  for (const char* key : {"processing:version", "sentinel:processing_baseline", "s2:processing_baseline"}) {
    const Json value = properties.GetObj(key);
    if (!value.IsValid() || (key[0] == 'p' && item.sensor != Sensor::sentinel2)) continue;
    const double baseline = is_number(value) ? value.ToDouble() : CPLAtof(value.ToString().c_str());
    if (baseline > 0) item.baseline_has_offset = baseline >= 4;
  }
  for (const char* key : {"sentinel:boa_offset_applied", "earthsearch:boa_offset_applied"}) {
    if (properties.GetObj(key).GetType() == Type::Boolean) item.offset_was_removed = properties.GetBool(key);
  }
  if (item.baseline_has_offset || item.offset_was_removed) item.sensor = item.sensor.value_or(Sensor::sentinel2);
}

}  // namespace

StacItem parse_stac_item(const fs::path& path) {
  const std::string text = read_small_file(path);
  CPLJSONDocument document;
  if (const GdalFailures silenced; text.empty() || !document.LoadMemory(text) ||
                                   document.GetRoot().GetString("type") != "Feature" ||
                                   !document.GetRoot().GetObj("assets").IsValid()) {
    throw Error(fmt::format("'{}' is no STAC item", public_name(path).string()),
                "name an item's JSON, and not a catalogue's, a collection's or a search's");
  }
  const Json root = document.GetRoot();
  const Json properties = root.GetObj("properties");
  StacItem item;
  describe_product(root, item);
  for (const Scopes& band : listed_bands(properties)) item.bands.push_back(band_from(band, {properties}));
  for (const Json& fields : root.GetObj("assets").GetChildren()) {
    if (std::optional<StacAsset> asset = parse_asset(fields, properties, path))
      item.assets.push_back(std::move(*asset));
  }
  return item;
}

}  // namespace delta::imagery
