#include "imagery/rasters/band_identity.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <set>
#include <string_view>
#include <vector>

#include "base/collect.h"
#include "base/faults.h"
#include "base/files/buckets.h"
#include "base/wording.h"
#include "imagery/gdal/files_behind.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/rasters/spectrum.h"

namespace delta::imagery {
namespace {

// 0 if it is no wavelength. A number without units is nanometres if it is over 100, and micrometres if it is a
// fraction.
double in_micrometres(double number, const std::string& units) {
  const std::string word = lower_case(units);
  const bool is_bare = word.empty() || word == "unknown";
  const bool is_nano = word == "nm" || word.starts_with("nanom") || (is_bare && number > 100);
  const bool is_micro = word == "um" || word == "µm" || word == "μm" || word.starts_with("micro") ||
                        (is_bare && number != std::trunc(number));
  const double wavelength = is_nano ? number / 1000 : is_micro ? number : 0;
  return wavelength >= 0.2 && wavelength <= 20 ? wavelength : 0;
}

// As in "665 nm", "Band 4 (0.665 Micrometers)" or "450-510nm".
double wavelength_in(const std::string& text) {
  for (size_t at = text.find_first_of("0123456789"); at != text.npos; at = text.find_first_of("0123456789", at)) {
    char* end = nullptr;
    double number = CPLStrtod(&text[at], &end);
    if (end[0] == '-' && end[1] >= '0' && end[1] <= '9') {
      const double upper = CPLStrtod(end + 1, &end);
      number = upper > number && upper < 2 * number ? (number + upper) / 2 : upper;
    }
    at = std::max<size_t>(at + 1, end - text.data());
    const std::vector<std::string> after = plain_words(std::string_view(text).substr(at, 16));
    if (const double wavelength = after.empty() ? 0 : in_micrometres(number, after[0])) return wavelength;
  }
  return 0;
}

// Processors such as ACOLITE and SeaDAS name a band by its quantity and its nanometres, as in "rhos_665".
double wavelength_after_quantity(const std::string& name) {
  static const std::set<std::string> quantities = {"rhos", "rhot", "rhow",        "rhown",    "rhorc",     "rrs",
                                                   "rw",   "nlw",  "reflectance", "radiance", "wavelength"};
  const std::string text = lower_case(name);
  const size_t digits = text.find_first_of("0123456789");
  if (digits == text.npos || text.find_first_not_of("0123456789.", digits) != text.npos) return 0;
  const std::vector<std::string> words = plain_words(std::string_view(text).substr(0, digits));
  const double nanometres = CPLAtof(&text[digits]);
  // A whole number such as 2020 could be a year.
  const bool is_year = nanometres >= 1970 && nanometres < 2080 && text.find('.', digits) == text.npos;
  return words.size() == 1 && quantities.contains(words[0]) && nanometres >= 340 && nanometres <= 2500 && !is_year
             ? nanometres / 1000
             : 0;
}

double stated_wavelength(GDALDatasetH dataset, GDALRasterBandH band) {
  if (const char* text = GDALGetMetadataItem(band, "CENTRAL_WAVELENGTH_UM", "IMAGERY"))
    return in_micrometres(CPLAtof(text), "um");
  for (const char* key : {"wavelength", "central_wavelength", "center_wavelength", "centre_wavelength",
                          "radiation_wavelength", "NETCDF_DIM_wavelength"}) {
    const char* text = GDALGetMetadataItem(band, key, nullptr);
    if (text == nullptr) continue;
    if (const double wavelength = wavelength_in(text)) return wavelength;
    std::string units;
    for (void* holder : {static_cast<void*>(band), static_cast<void*>(dataset)}) {
      for (const char* units_key : {"wavelength_units", "wavelength_unit", "wavelength#units"}) {
        if (units.empty()) units = metadata_of(holder, units_key);
      }
    }
    return in_micrometres(CPLAtof(text), units);
  }
  return 0;
}

// Each common name goes to the band that is nearest its middle, and to the repeats of that band.
void name_wavelengths(std::span<BandInfo> bands) {
  const auto count_in = [&](const SpectralRange& range) {
    std::set<double> distinct;
    for (const BandInfo& band : bands) {
      if (range.holds(band.wavelength)) distinct.insert(band.wavelength);
    }
    return distinct.size();
  };
  for (const SpectralRange& range : spectral_ranges()) {
    if (range.name == "rededge" && count_in(range) > 1) continue;
    double nearest = 0;
    for (const BandInfo& band : bands) {
      const bool is_nearer = std::abs(band.wavelength - range.middle) < std::abs(nearest - range.middle);
      if (band.common_name.empty() && range.holds(band.wavelength) && is_nearer) nearest = band.wavelength;
    }
    if (nearest == 0 || std::ranges::count(bands, range.name, &BandInfo::common_name) > 0) continue;
    for (BandInfo& band : bands) {
      if (band.wavelength == nearest) band.common_name = range.name;
    }
  }
}

// Catalogues keep files such as B04.tif in a folder that is named after the product.
std::optional<Sensor> sensor_of(fs::path path) {
  constexpr int kMostLevels = 3;
  for (int level = 0; level < kMostLevels && path.has_filename(); ++level, path = path.parent_path()) {
    if (const std::optional<Sensor> sensor = sensor_in(path.filename().string())) return sensor;
  }
  return std::nullopt;
}

// `stated` is what the file's metadata says of its sensor.
void identify_by_numbers(std::span<BandInfo> bands, const fs::path& path, const std::string& stated) {
  std::vector<std::string> numbers;
  bool are_counted = true;
  for (const BandInfo& band : bands) {
    are_counted = are_counted && (band.name.empty() || only_counts(band.name, numbers.size()));
    numbers.push_back(has_auxiliary_word(band.name) ? "" : band_number_in(band.name));
  }
  if (are_counted || std::ranges::count(numbers, "") == std::ssize(numbers)) return;
  std::optional<Sensor> sensor = std::ranges::count(numbers, "8a") > 0 ? Sensor::sentinel2 : sensor_in(stated);
  if (!sensor) sensor = sensor_of(path);
  for (size_t index = 0; index < bands.size(); ++index) {
    BandInfo& band = bands[index];
    if (numbers[index].empty()) continue;
    // Whatever the sensor, a number outranks a default tag.
    if (band.has_default_color) identify_as(band, "", 0);
    // A stack of several sensors may name each in its band.
    const std::optional<Sensor> own = band.name.size() > 5 ? sensor_in(band.name) : std::nullopt;
    const SensorBand* known = own || sensor ? band_of(own ? *own : *sensor, numbers[index]) : nullptr;
    if (known != nullptr && band.wavelength == 0 &&
        (band.common_name.empty() || band.common_name == known->common_name))
      identify_as(band, known->common_name, known->wavelength);
  }
}

void identify_by_words(std::span<BandInfo> bands, const fs::path& path) {
  // Earth Engine calls the bands of Sentinel-2's picture TCI_R, TCI_G and TCI_B.
  const auto short_name = [](const BandInfo& band) {
    return lower_case(band.name).substr(band.name.starts_with("TCI_") ? 4 : 0);
  };
  const auto has = [&](const char* name) {
    return std::ranges::any_of(bands, [&](const BandInfo& band) { return short_name(band) == name; });
  };
  const std::map<std::string, std::string> letters = {{"r", "red"}, {"g", "green"}, {"b", "blue"}, {"n", "nir"}};
  const bool has_letters = has("r") && has("g");
  // WorldView-3 counts eight bands of short-wave infrared.
  const bool counts_swir = has("swir3");
  std::vector<std::string> names;
  for (const BandInfo& band : bands) {
    const auto letter = has_letters ? letters.find(short_name(band)) : letters.end();
    names.push_back(letter != letters.end() ? letter->second : common_name_in(band.name));
    if (counts_swir && names.back().starts_with("swir")) names.back().clear();
  }
  // Many programs name each band after its file, and "red_river.tif" does not hold a red band.
  const bool repeat_file_name = bands.size() > 1
                                    ? std::ranges::count(names, names[0]) == std::ssize(names)
                                    : bands[0].name == path.stem() && plain_words(bands[0].name).size() > 1;
  for (size_t index = 0; index < bands.size(); ++index) {
    BandInfo& band = bands[index];
    const double wavelength = band.wavelength > 0
                                  ? band.wavelength
                                  : std::max(wavelength_in(band.name), wavelength_after_quantity(band.name));
    const SpectralRange* range = range_named(names[index]);
    const bool fits = wavelength == 0 || range == nullptr || range->holds(wavelength);
    const std::string name = fits && !repeat_file_name ? names[index] : "";
    if ((band.common_name.empty() || band.has_default_color) && (!name.empty() || wavelength > 0))
      identify_as(band, name, name == "pan" ? 0 : wavelength);
  }
}

// A colour in a file's name may be a place's, so only a sensor's band counts.
void identify_by_file_name(BandInfo& band, const fs::path& path) {
  const std::string stem = path.stem().string();
  const std::string number = band_number_in(stem);
  const std::optional<Sensor> sensor = number.empty()   ? std::nullopt
                                       : number == "8a" ? Sensor::sentinel2
                                                        : sensor_of(path);
  if (const SensorBand* known = sensor ? band_of(*sensor, number) : nullptr)
    identify_as(band, known->common_name, known->wavelength);
}

// gdalbuildvrt keeps neither the descriptions nor the wavelengths of its sources.
void identify_by_sources(GDALDatasetH vrt, std::vector<BandInfo>& bands) {
  // VRTs may name each other in a circle.
  constexpr int kMostLevels = 2;
  thread_local int level = 0;
  const std::vector<VrtSource> sources =
      level < kMostLevels ? vrt_sources(GDALGetDescription(vrt)) : std::vector<VrtSource>();
  if (sources.size() != bands.size()) return;
  const std::unique_ptr<int, void (*)(int*)> descent(&++level, [](int* count) { --*count; });
  std::map<fs::path, std::vector<BandInfo>> files;
  std::vector<BandInfo> found(bands.size());
  for (size_t index = 0; index < bands.size(); ++index) {
    const VrtSource& source = sources[index];
    // Only the user may name a bucket, as that has credentials looked for.
    if (source.file.empty() || is_bucket_url(source.file)) continue;
    const auto [file, is_new] = files.try_emplace(source.file);
    // Reading will report a source that cannot be opened.
    if (is_new) survives([](const Error&) {}, [&, &own = file->second] { own = read_raster_info(source.file).bands; });
    if (source.band >= file->second.size()) continue;
    found[index] = file->second[source.band];
    if (found[index].has_default_color) identify_as(found[index], "", 0);
    if (const auto parsed = file->second.size() == 1 ? parse_band_file(source.file) : std::nullopt)
      found[index].name = parsed->band;
  }
  identify_by_names(found);
  for (size_t index = 0; index < bands.size(); ++index) {
    const BandInfo& source = found[index];
    identify_as(bands[index], source.common_name, source.wavelength);
    const bool is_informative = is_identified(source) || !band_number_in(source.name).empty();
    if (bands[index].name.empty() && is_informative && std::ranges::count(found, source.name, &BandInfo::name) == 1)
      bands[index].name = source.name;
  }
}

void identify_by_tags(GDALDatasetH dataset, std::vector<BandInfo>& bands) {
  std::vector<std::string> tags;
  for (int number = 1; number <= std::ssize(bands); ++number) {
    const GDALColorInterp tag = GDALGetRasterColorInterpretation(GDALGetRasterBand(dataset, number));
    // Later versions of GDAL also have tags such as NIR and RedEdge. Yellow is a printer's ink.
    tags.push_back(tag == GCI_YellowBand ? "" : common_name_in(GDALGetColorInterpretationName(tag)));
  }
  const bool are_default = tags.size() >= 3 && tags[0] == "red" && tags[1] == "green" && tags[2] == "blue" &&
                           std::ranges::count(tags, "") == std::ssize(tags) - 3;
  // GDAL leaves a band's tag with it, also when that band is saved alone.
  if (bands.size() == 1 || (are_default && std::ranges::any_of(bands, is_identified))) return;
  for (size_t index = 0; index < bands.size(); ++index) {
    BandInfo& band = bands[index];
    const bool is_numbered = !band_number_in(band.name).empty() && !only_counts(band.name, index);
    if (is_identified(band) || tags[index].empty() || (are_default && is_numbered)) continue;
    band.common_name = tags[index];
    band.has_default_color = are_default;
  }
}

}  // namespace

bool is_identified(const BandInfo& band) {
  return band.wavelength > 0 || (!band.common_name.empty() && !band.has_default_color);
}

bool is_written_as_sensors(const std::string& name) {
  return name.find('B') != name.npos && lower_case(name).find("band") == name.npos;
}

bool only_counts(const std::string& name, size_t place) {
  return !is_written_as_sensors(name) && band_number_in(name) == std::to_string(place + 1);
}

void identify_bands(void* dataset, RasterInfo& info) {
  std::vector<BandInfo>& bands = info.bands;
  for (int number = 1; number <= std::ssize(bands); ++number)
    bands[number - 1].wavelength = stated_wavelength(dataset, GDALGetRasterBand(dataset, number));
  std::string sensor;
  for (const char* key : {"SPACECRAFT_ID", "SPACECRAFT_NAME", "SENSOR", "PLATFORM"})
    sensor += " " + metadata_of(dataset, key);
  identify_by_names(bands, info.path, sensor + " " + metadata_of(dataset, "sensor_type", "ENVI"));
  if (bands.size() == 1 && !is_identified(bands[0])) identify_by_file_name(bands[0], info.path);
  if (driver_of(dataset) == "VRT" && bands.size() > 1 && std::ranges::none_of(bands, is_identified))
    identify_by_sources(dataset, bands);
  identify_by_tags(dataset, bands);
}

void identify_as(BandInfo& band, const std::string& common_name, double wavelength) {
  band.common_name = common_name;
  band.wavelength = wavelength;
  band.has_default_color = false;
}

void identify_by_names(std::span<BandInfo> bands, const fs::path& path, const std::string& stated_sensor) {
  if (std::ranges::any_of(bands, [](const BandInfo& band) { return !band.name.empty(); })) {
    identify_by_words(bands, path);
    identify_by_numbers(bands, path, stated_sensor);
  }
  if (std::ranges::none_of(bands, is_identified)) return;
  for (BandInfo& band : bands) {
    if (band.has_default_color) identify_as(band, "", 0);
  }
  name_wavelengths(bands);
}

void rename_bands(RasterInfo& info, std::span<const int> bands, std::span<const std::string> names) {
  std::vector<BandInfo> named = collect(names, [](const std::string& name) { return BandInfo{.name = name}; });
  identify_by_names(named, info.path);
  for (size_t index = 0; index < names.size(); ++index) {
    BandInfo& band = info.bands[bands[index]];
    const BandInfo& said = named[index];
    band.name = said.name;
    band.has_guessed_place = false;
    // A source's bands carry its name, as in "may.red".
    const bool agrees =
        !said.common_name.empty() && band.common_name.ends_with(said.common_name) && is_identified(band);
    if (is_identified(said) && !agrees) identify_as(band, said.common_name, said.wavelength);
  }
  identify_by_names(info.bands, info.path);
}

}  // namespace delta::imagery
