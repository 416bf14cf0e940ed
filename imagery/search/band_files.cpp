#include "imagery/search/band_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <mutex>
#include <set>
#include <utility>

#include "base/collect.h"
#include "base/error.h"
#include "base/log.h"
#include "base/wording.h"
#include "imagery/rasters/band_choice.h"
#include "imagery/rasters/band_identity.h"
#include "imagery/scenes/ground.h"

namespace delta::imagery {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// For each file of a group, the words of its path that not all of them have.
Words distinguishing_names(const std::vector<RasterInfo>& files, const std::vector<size_t>& group) {
  std::vector<Words> paths =
      collect(group, [&](size_t index) { return words_of_path(fs::path(files[index].path).replace_extension()); });
  for (const std::string& word : Words(paths[0])) {
    if (!std::ranges::all_of(paths, [&](const Words& path) { return std::ranges::count(path, word) > 0; })) continue;
    for (Words& path : paths) path.erase(std::ranges::find(path, word));
  }
  Words names;
  for (const Words& path : paths) names.push_back(path.empty() ? std::to_string(names.size() + 1) : join(path, "_"));
  return names;
}

void warn_of_same_ground(const RasterInfo& under, const RasterInfo& over) {
  log::warning(fmt::format("'{}' covers the same ground as '{}', and hides it wherever it is valid", over.path.string(),
                           under.path.string()),
               "to use both, as for two dates, give each a source of its own in images.sources");
}

// Colours go by wavelength, and numbers by value, which puts B8A between B08 and B09.
std::pair<ptrdiff_t, std::string> natural_rank(const std::string& band) {
  constexpr std::array<std::string_view, 11> kOrder = {"coastal", "blue", "green", "red", "rededge", "nir",
                                                       "swir",    "vv",   "vh",    "hh",  "hv"};
  constexpr const char* kDigits = "0123456789";
  constexpr size_t kWidth = 20;
  const std::string name = lower_case(band);
  std::string padded;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of(kDigits, at), name.size()) - at;
    if (digits > 0) padded.append(kWidth - std::min(digits, kWidth), '0');
    padded += name.substr(at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return {std::ranges::find(kOrder, name.substr(0, name.find_first_of(kDigits))) - kOrder.begin(), padded};
}

// As a folder or a glob gives them. A shell's glob may disregard case and punctuation.
bool are_alphabetical(const std::vector<RasterInfo>& files) {
  const auto letters = [](const RasterInfo& file) {
    std::string text = lower_case(file.path.string());
    std::erase_if(text, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    return text;
  };
  return std::ranges::is_sorted(files, {}, &RasterInfo::path) || std::ranges::is_sorted(files, {}, letters);
}

// A name such as "nir" or "B8A" counts for the files that do not say what they measure.
void identify_band_files(std::vector<BandPieces>& bands, bool is_order_guessed) {
  std::vector named = collect(bands, [](const BandPieces& band) { return BandInfo{.name = band.band}; });
  identify_by_names(named);
  for (size_t index = 0; index < bands.size(); ++index) {
    for (RasterInfo& piece : bands[index].pieces) {
      BandInfo& band = piece.bands[0];
      band.has_guessed_place = is_order_guessed;
      if (band.wavelength > 0 || !is_identified(named[index])) continue;
      band.common_name = named[index].common_name;
      band.wavelength = named[index].wavelength;
    }
  }
}

// Once for each order, however many scenes have it.
void note_order(const std::vector<BandPieces>& bands) {
  static std::mutex mutex;
  static std::set<Words> noted;
  const Words names = collect(bands, &BandPieces::band);
  const std::scoped_lock lock(mutex);
  if (names.size() > 1 && noted.insert(names).second) log::note("Band files are stacked in the order " + join(names));
}

}  // namespace

std::vector<BandPieces> sort_into_bands(std::vector<RasterInfo> files, bool always, const Words& order) {
  const bool has_own_order = !are_alphabetical(files);
  const bool are_placed =
      std::ranges::all_of(files, [](const RasterInfo& file) { return is_placed(file.georeference); });
  Groups groups = are_placed && files.size() > 1 ? group_by_ground(files) : Groups(1);
  for (size_t index = groups[0].empty() ? 0 : files.size(); index < files.size(); ++index) groups[0].push_back(index);
  const bool are_single = std::ranges::all_of(files, [](const RasterInfo& file) { return file.bands.size() == 1; });
  const bool share_ground = groups.size() < files.size();
  const bool say_their_band = are_single && std::ranges::all_of(files, [](const RasterInfo& file) {
                                return parse_band_file(file.path).has_value();
                              });

  Words names(files.size());
  bool has_warned = false;
  std::vector<bool> is_dropped(files.size());
  for (const std::vector<size_t>& group : groups) {
    const Words own = share_ground && (are_single || always) ? distinguishing_names(files, group) : Words(group.size());
    for (size_t at = 0; at < group.size(); ++at) {
      const size_t index = group[at];
      names[index] = share_ground && say_their_band ? parse_band_file(files[index].path)->band : own[at];
      for (size_t earlier = 0; earlier < at; ++earlier) {
        const size_t other = group[earlier];
        if (is_dropped[other] || names[other] != names[index]) continue;
        // Sentinel-2's level 2A has a band at several resolutions.
        if (say_their_band && files[other].size != files[index].size) {
          is_dropped[files[other].size.area() < files[index].size.area() ? other : index] = true;
        } else if (!std::exchange(has_warned, true)) {
          warn_of_same_ground(files[other], files[index]);
        }
      }
    }
  }

  std::vector<BandPieces> bands;
  for (size_t index = 0; index < files.size(); ++index) {
    if (is_dropped[index]) continue;
    auto band = std::ranges::find(bands, names[index], &BandPieces::band);
    if (band == bands.end()) band = bands.insert(band, {names[index]});
    for (size_t own = 0; !names[index].empty() && own < files[index].bands.size(); ++own) {
      files[index].bands[own].name = are_single ? names[index] : fmt::format("{}.{}", names[index], own + 1);
    }
    band->pieces.push_back(std::move(files[index]));
  }
  const auto [fewest, most] =
      std::ranges::minmax_element(bands, {}, [](const BandPieces& band) { return band.pieces.size(); });
  if (fewest->pieces.size() != most->pieces.size()) {
    throw Error(fmt::format("the band '{}' has {}, such as '{}', but the band '{}' has {}", most->band,
                            count_of(std::ssize(most->pieces), "file"), most->pieces[0].path.string(), fewest->band,
                            fewest->pieces.size()),
                "every place needs a file for each band; check the pattern");
  }
  const auto place_in_order = [&](const BandPieces& band) {
    return std::ranges::find(order, plain_band_name(band.band), plain_band_name) - order.begin();
  };
  const bool is_ordered = order.size() == bands.size() && std::ranges::all_of(bands, [&](const BandPieces& band) {
                            return place_in_order(band) < std::ssize(order);
                          });
  if (is_ordered) {
    std::ranges::sort(bands, {}, place_in_order);
  } else if (!has_own_order) {
    std::ranges::stable_sort(bands, {}, [](const BandPieces& band) { return natural_rank(band.band); });
  }
  if (are_single && bands.size() > 1) identify_band_files(bands, !is_ordered && !has_own_order);
  note_order(bands);
  return bands;
}

}  // namespace delta::imagery
