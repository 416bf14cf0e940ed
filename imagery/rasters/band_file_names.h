// What a file's name says of the band that it holds, and of the scene that it belongs to.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace delta::imagery {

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
