// The parts of the spectrum, the sensors' bands, and what the name of a band or of its file says of them.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace delta::imagery {

// In micrometres.
struct SpectralRange {
  std::string_view name;
  double low;
  double middle;
  double high;

  bool holds(double wavelength) const { return wavelength >= low && wavelength < high; }
};

// A name that spans others, as `nir` does `nir08`, comes before them.
std::span<const SpectralRange> spectral_ranges();
// Null for `pan`, a polarisation, or any other word.
const SpectralRange* range_named(std::string_view common_name);

// The runs of those characters that are part of a word.
std::vector<std::string> split_into_words(std::string_view text, bool (*is_in_word)(unsigned char));
// The runs of letters and digits, in lower case.
std::vector<std::string> plain_words(std::string_view text);

// "nir" for "Near Infrared" or "nbart_nir", "vv" for "Sigma0_VV". Empty unless the text names just one.
std::string common_name_in(std::string_view text);

// "4" for "B04", "SR_B4" or "band 4 reflectance", and "8a" for "B8A". Empty unless the text has just one.
std::string band_number_in(std::string_view text);

// Whether a word, in lower case, is used for what comes with imagery and is none: masks, angles, previews.
bool is_auxiliary_word(std::string_view word);
bool has_auxiliary_word(std::string_view text);

enum class Sensor { thematic_mapper, land_imager, sentinel2, modis };

struct SensorBand {
  const char* name;
  const char* common_name;
  double wavelength;  // 0 for a panchromatic band
};

// Sentinel-2's are in the order of its metadata's band_id.
std::span<const SensorBand> bands_of(Sensor sensor);
// By band_number_in(). Null if the sensor has none.
const SensorBand* band_of(Sensor sensor, std::string_view number);

// From a product's identifier, or a name such as "landsat-8". Unset unless the text names just one.
std::optional<Sensor> sensor_in(std::string_view text);

// Parted at slashes, underscores, hyphens, dots and spaces.
std::vector<std::string> words_of_path(const std::string& name);

struct BandFileName {
  std::string band;             // "B04"
  std::filesystem::path scene;  // the path without the band and its resolution
};

// Unset unless a word of the name is a band's, such as B4, B8A, VV or nir.
std::optional<BandFileName> parse_band_file(const std::filesystem::path& path);

// The scenes that a file may belong to by its name, in the form of BandFileName::scene, each with the word that
// follows: a/may_SCL.tif gives (a, may) and (a/may, SCL).
std::vector<BandFileName> possible_scenes(const std::filesystem::path& path);

// Whether providers name so a file that comes with the bands and is none, such as SCL, TCI or QA.
bool is_companion_word(const std::string& word);

}  // namespace delta::imagery
