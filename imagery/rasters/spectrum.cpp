#include "imagery/rasters/spectrum.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <map>
#include <regex>
#include <set>

#include "base/wording.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;

constexpr SpectralRange kRanges[] = {
    {"coastal", 0.40, 0.443, 0.452}, {"blue", 0.452, 0.485, 0.52},   {"green", 0.52, 0.56, 0.59},
    {"yellow", 0.59, 0.61, 0.625},   {"red", 0.625, 0.66, 0.69},     {"rededge", 0.69, 0.72, 0.788},
    {"rededge1", 0.69, 0.705, 0.72}, {"rededge2", 0.72, 0.74, 0.76}, {"rededge3", 0.76, 0.783, 0.788},
    {"nir", 0.788, 0.835, 0.90},     {"nir08", 0.852, 0.865, 0.88},  {"nir09", 0.90, 0.945, 1.05},
    {"cirrus", 1.35, 1.375, 1.40},   {"swir16", 1.55, 1.61, 1.75},   {"swir22", 2.08, 2.2, 2.36},
    {"lwir11", 10.3, 10.9, 11.6},    {"lwir12", 11.6, 12.0, 12.5}};

constexpr SensorBand kThematicMapper[] = {{"B1", "blue", 0.485},   {"B2", "green", 0.56},  {"B3", "red", 0.66},
                                          {"B4", "nir", 0.835},    {"B5", "swir16", 1.65}, {"B7", "swir22", 2.215},
                                          {"B6", "lwir11", 11.45}, {"B8", "pan", 0}};
constexpr SensorBand kLandImager[] = {{"B1", "coastal", 0.443}, {"B2", "blue", 0.482},  {"B3", "green", 0.562},
                                      {"B4", "red", 0.655},     {"B5", "nir", 0.865},   {"B6", "swir16", 1.61},
                                      {"B7", "swir22", 2.2},    {"B8", "pan", 0},       {"B9", "cirrus", 1.375},
                                      {"B10", "lwir11", 10.9},  {"B11", "lwir12", 12.0}};
constexpr SensorBand kSentinel2[] = {{"B01", "coastal", 0.443},  {"B02", "blue", 0.49},      {"B03", "green", 0.56},
                                     {"B04", "red", 0.665},      {"B05", "rededge1", 0.705}, {"B06", "rededge2", 0.74},
                                     {"B07", "rededge3", 0.783}, {"B08", "nir", 0.835},      {"B8A", "nir08", 0.865},
                                     {"B09", "nir09", 0.945},    {"B10", "cirrus", 1.375},   {"B11", "swir16", 1.61},
                                     {"B12", "swir22", 2.19}};
constexpr SensorBand kModis[] = {{"B01", "red", 0.645},   {"B02", "nir", 0.858}, {"B03", "blue", 0.469},
                                 {"B04", "green", 0.555}, {"B05", "", 1.24},     {"B06", "swir16", 1.64},
                                 {"B07", "swir22", 2.13}};

// Words are joined before they are looked up. Those without a name mean other bands on other sensors.
const std::map<std::string_view, std::string_view> kSpellings = {{"coastalaerosol", "coastal"},
                                                                 {"coastalblue", "coastal"},
                                                                 {"ultrablue", "coastal"},
                                                                 {"greeni", ""},
                                                                 {"rededge071", "rededge1"},
                                                                 {"rededge075", "rededge2"},
                                                                 {"rededge078", "rededge3"},
                                                                 {"rededge4", "nir08"},
                                                                 {"nearinfrared", "nir"},
                                                                 {"nearir", "nir"},
                                                                 {"nir1", "nir"},
                                                                 {"nir2", ""},
                                                                 {"nirnarrow", "nir08"},
                                                                 {"narrownir", "nir08"},
                                                                 {"swir1", "swir16"},
                                                                 {"swir2", "swir22"},
                                                                 {"shortwaveinfrared1", "swir16"},
                                                                 {"shortwaveinfrared2", "swir22"},
                                                                 {"lwir", "lwir11"},
                                                                 {"tirs1", "lwir11"},
                                                                 {"tirs2", "lwir12"},
                                                                 {"pan", "pan"},
                                                                 {"panchromatic", "pan"},
                                                                 {"vv", "vv"},
                                                                 {"vh", "vh"},
                                                                 {"hh", "hh"},
                                                                 {"hv", "hv"}};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::optional<std::string_view> common_name_spelled(std::string_view spelling) {
  if (const SpectralRange* range = range_named(spelling)) return range->name;
  const auto found = kSpellings.find(spelling);
  return found == kSpellings.end() ? std::nullopt : std::optional(found->second);
}

// Without leading zeros. Empty unless it is up to three digits, or 8A.
std::string as_band_number(std::string_view text) {
  if (text == "8a" || text == "08a") return "8a";
  if (text.empty() || text.size() > 3 || !std::ranges::all_of(text, is_digit)) return "";
  return std::string(text.substr(std::min(text.find_first_not_of('0'), text.size() - 1)));
}

using Words = std::vector<std::string>;

bool is_resolution(const std::string& word) {
  static const std::regex resolution(R"(r?\d\dm)", std::regex::icase);
  return std::regex_match(word, resolution);
}

fs::path folder_of_scene(const fs::path& path) {
  const fs::path folder = path.parent_path();
  return is_resolution(folder.filename().string()) ? folder.parent_path() : folder;
}

}  // namespace

std::span<const SpectralRange> spectral_ranges() { return kRanges; }

const SpectralRange* range_named(std::string_view common_name) {
  const auto* found = std::ranges::find(kRanges, common_name, &SpectralRange::name);
  return found == std::end(kRanges) ? nullptr : found;
}

Words split_into_words(std::string_view text, bool (*is_in_word)(unsigned char)) {
  Words words;
  for (auto end = text.begin(); end != text.end();) {
    const auto start = std::find_if(end, text.end(), is_in_word);
    end = std::find_if_not(start, text.end(), is_in_word);
    if (start != end) words.emplace_back(start, end);
  }
  return words;
}

Words plain_words(std::string_view text) {
  return split_into_words(lower_case(text),
                          [](unsigned char letter) { return letter >= 0x80 || std::isalnum(letter) != 0; });
}

std::string common_name_in(std::string_view text) {
  constexpr size_t kMostWords = 4;
  const std::vector<std::string> words = plain_words(text);
  std::set<std::string_view> names;
  for (size_t first = 0; first < words.size();) {
    std::optional<std::string_view> longest;
    size_t next = first + 1;
    std::string joined;
    for (size_t last = first; last < std::min(words.size(), first + kMostWords); ++last) {
      joined += words[last];
      if (const auto name = common_name_spelled(joined)) {
        longest = name;
        next = last + 1;
      }
    }
    if (longest) names.insert(*longest);
    if (!longest && is_auxiliary_word(words[first])) return "";
    first = next;
  }
  return names.size() == 1 ? std::string(*names.begin()) : "";
}

std::string band_number_in(std::string_view text) {
  const std::vector<std::string> words = plain_words(text);
  std::set<std::string> numbers;
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string_view word = words[index];
    if (word == "band" && index + 1 < words.size()) numbers.insert(as_band_number(words[index + 1]));
    if (word.starts_with('b')) numbers.insert(as_band_number(word.substr(word.starts_with("band") ? 4 : 1)));
  }
  numbers.erase("");
  return numbers.size() == 1 ? *numbers.begin() : "";
}

bool is_auxiliary_word(std::string_view word) {
  static const std::set<std::string_view> words = {
      // Quality.
      "mask", "masks", "msk", "fmask", "cfmask", "cloudmask", "datamask", "qa", "bqa", "qc", "quality", "ql", "udm",
      "udm2", "scl", "cloud", "clouds", "cld", "cldprb", "snwprb", "clm", "shadow", "haze", "radsat", "saturation",
      "flag", "flags", "confidence", "contiguity", "layover", "ls", "aot", "wvp", "aerosol",
      // Geometry.
      "angle", "angles", "azimuth", "azimuthal", "zenith", "incidence", "inc", "lia", "saa", "sza", "vaa", "vza",
      "looks", "anf", "area",
      // Pictures.
      "browse", "preview", "thumb", "thumbnail", "quicklook", "icon", "overview", "visual", "tci", "pvi"};
  return words.contains(word);
}

bool has_auxiliary_word(std::string_view text) { return std::ranges::any_of(plain_words(text), is_auxiliary_word); }

std::span<const SensorBand> bands_of(Sensor sensor) {
  constexpr std::span<const SensorBand> kBands[] = {kThematicMapper, kLandImager, kSentinel2, kModis};
  return kBands[static_cast<int>(sensor)];
}

const SensorBand* band_of(Sensor sensor, std::string_view number) {
  for (const SensorBand& band : bands_of(sensor)) {
    if (as_band_number(lower_case(band.name + 1)) == number) return &band;
  }
  return nullptr;
}

std::optional<Sensor> sensor_in(std::string_view text) {
  constexpr size_t kLongest = 300;
  static const std::pair<Sensor, std::regex> patterns[] = {
      {Sensor::thematic_mapper,
       std::regex(R"( (l[et]0?[457](\d{6}\w*)?|l7\d{7}|ls?[457]|ls[57][te]|landsat ?[457]|etm) )")},
      {Sensor::land_imager, std::regex(R"( (l[cot]0?[89](\d{6}\w*)?|ls?[89]c?|landsat ?[89]|oli|(hls)?l30) )")},
      {Sensor::sentinel2,
       std::regex(R"( (s2([a-d]m?)?|sentinel ?2[a-d]?|msil[12][ac]|(hls)?s30|t\d\d[a-z]{3} \d{8}t\d{6}) )")},
      {Sensor::modis, std::regex(R"( m[oyc]d(09|43)\w* )")}};
  const std::string words = " " + join(plain_words(text.substr(0, kLongest)), " ") + " ";
  // Landsat 4 and 5 also carried a scanner, whose numbers are others.
  if (words.find(" mss ") != std::string::npos || words.find(" lm0") != std::string::npos) return std::nullopt;
  std::optional<Sensor> found;
  for (const auto& [sensor, pattern] : patterns) {
    if (!std::regex_search(words, pattern)) continue;
    if (found) return std::nullopt;
    found = sensor;
  }
  return found;
}

Words words_of_path(const std::string& name) {
  return split_into_words(name, [](unsigned char letter) { return std::strchr("/_-. ", letter) == nullptr; });
}

std::optional<BandFileName> parse_band_file(const fs::path& path) {
  static const std::regex band(R"(b\d\d?a?|vv|vh|hh|hv|blue|green|red|nir|swir\d{0,2}|rededge\d?)", std::regex::icase);
  Words words = words_of_path(path.stem().string());
  const auto found =
      std::find_if(words.rbegin(), words.rend(), [](const std::string& word) { return std::regex_match(word, band); });
  if (found == words.rend()) return std::nullopt;
  BandFileName name{*found, folder_of_scene(path)};
  words.erase(std::next(found).base());
  std::erase_if(words, is_resolution);
  if (!words.empty()) name.scene /= join(words, "_");
  return name;
}

std::vector<BandFileName> possible_scenes(const fs::path& path) {
  const fs::path folder = folder_of_scene(path);
  std::vector<BandFileName> scenes;
  Words before;
  for (const std::string& word : words_of_path(path.stem().string())) {
    if (is_resolution(word)) continue;
    scenes.push_back({word, before.empty() ? folder : folder / join(before, "_")});
    before.push_back(word);
  }
  return scenes;
}

bool is_companion_word(const std::string& word) {
  // Landsat's ST is surface temperature, and its GM a gap mask.
  const std::string plain = lower_case(word);
  return is_auxiliary_word(plain) || plain == "st" || plain == "gm" || plain == "pixel";
}

}  // namespace delta::imagery
