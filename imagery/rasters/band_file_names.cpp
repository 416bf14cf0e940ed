#include "imagery/rasters/band_file_names.h"

#include <algorithm>
#include <regex>
#include <string_view>

#include "base/wording.h"
#include "imagery/rasters/spectrum.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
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

Words words_of_path(const std::string& name) {
  Words words(1);
  for (const char letter : name) {
    if (std::string_view("/_-. ").find(letter) == std::string_view::npos) {
      words.back() += letter;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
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
