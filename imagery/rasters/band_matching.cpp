#include "imagery/rasters/band_matching.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>

#include "base/collect.h"
#include "base/error.h"
#include "base/wording.h"
#include "imagery/rasters/band_choice.h"
#include "imagery/rasters/band_identity.h"
#include "imagery/rasters/spectrum.h"

namespace delta::imagery {
namespace {

// Wavelengths that are this close, in micrometres, are one band's on twin satellites.
constexpr double kSameWavelength = 0.002;

// What is compared of a band.
struct Traits {
  std::string name;
  std::string asset;
  std::string source;  // "may" of "may.red"
  std::string color;
  const SpectralRange* range = nullptr;
  double wavelength = 0;
  bool is_default = false;
  bool is_number = false;  // its name is one, which means other bands in other files
  std::string number;      // "4" of a sensor's B4, also within a name such as "20240501_B4" or "B4_median"
  bool is_known() const { return wavelength > 0 || !color.empty(); }
};

std::string last_part(const std::string& name) { return name.substr(name.rfind('.') + 1); }

Traits traits_of(const BandInfo& band) {
  Traits traits{plain_band_name(band.name), lower_case(band.asset), "", lower_case(last_part(band.common_name))};
  traits.source = band.common_name.substr(0, band.common_name.size() - traits.color.size());
  // Catalogues call B8A a red edge.
  if (traits.color == "rededge" && last_part(traits.name) == "b8a") traits.color = "nir08";
  traits.range = range_named(traits.color);
  traits.wavelength = band.wavelength;
  traits.is_default = band.has_default_color;
  const std::string own = last_part(traits.name);
  traits.is_number =
      own.find_first_not_of("0123456789") == own.npos || (plain_words(own).size() <= 2 && !band_number_in(own).empty());
  // A source's bands are told apart by its name.
  if (own == traits.name && is_written_as_sensors(band.name)) traits.number = band_number_in(band.name);
  return traits;
}

// How far apart two known bands are, in micrometres. Unset if one cannot stand for the other.
std::optional<double> distance(const Traits& first, const Traits& second) {
  if (!first.source.empty() && !second.source.empty() && first.source != second.source) return std::nullopt;
  const bool share_color = !first.color.empty() && first.color == second.color;
  if (first.wavelength > 0 && second.wavelength > 0) {
    // Sensors put their near infrared from 0.81 to 0.865, but Sentinel-2's red edges are only 5% apart.
    const double tolerance = !share_color ? 0.015 : first.color.starts_with("rededge") ? 0.03 : 0.07;
    const double apart = std::abs(first.wavelength - second.wavelength);
    return apart <= tolerance * first.wavelength ? std::optional(apart) : std::nullopt;
  }
  if (share_color) return 0;
  if (first.wavelength > 0 || second.wavelength > 0) {
    const auto& [exact, named] = first.wavelength > 0 ? std::tie(first, second) : std::tie(second, first);
    if (named.range == nullptr || !named.range->holds(exact.wavelength)) return std::nullopt;
    return kSameWavelength + std::abs(named.range->middle - exact.wavelength);
  }
  if (first.range == nullptr || second.range == nullptr) return std::nullopt;
  const bool overlap = first.range->low < second.range->high && second.range->low < first.range->high;
  return overlap ? std::optional(std::abs(first.range->middle - second.range->middle)) : std::nullopt;
}

bool differ(const Traits& first, const Traits& second) {
  return first.is_known() && second.is_known() && !distance(first, second);
}

bool share_name(const Traits& wanted, const Traits& band) {
  return !wanted.name.empty() && (wanted.name == band.name || wanted.name == band.asset);
}

// Exports add dates and statistics to a band's number. SR_B5 is Landsat's, so it is no other sensor's B5.
bool share_number(const Traits& first, const Traits& second) {
  const auto is_landsats = [](const Traits& band, const Traits& other) {
    return band.name.starts_with("sr_") && other.is_known();
  };
  return !first.number.empty() && first.number == second.number && !is_landsats(first, second) &&
         !is_landsats(second, first);
}

// The lower, the better: the kind of evidence, the distance, and whether the names differ.
using Cost = std::tuple<int, double, bool>;

// `reach` is half the way to the nearest other wanted band, which in a hyperspectral image is very near.
std::optional<Cost> cost_of(const Traits& wanted, const Traits& band, double reach, bool has_same_count) {
  const bool is_named = share_name(wanted, band);
  const int defaults = (wanted.is_default ? 1 : 0) + (band.is_default ? 1 : 0);
  if (is_named && !wanted.is_number && (defaults > 0 || !differ(wanted, band))) return Cost{0, 0, false};
  if (!wanted.is_known() || !band.is_known() || defaults == 2) {
    const bool is_alike = is_named || (has_same_count && share_number(wanted, band));
    return is_alike ? std::optional(Cost{2, 0, !is_named}) : std::nullopt;
  }
  const std::optional<double> apart = distance(wanted, band);
  if (!apart || (defaults > 0 && !is_named && !has_same_count)) return std::nullopt;
  if (wanted.wavelength > 0 && band.wavelength > 0 && *apart > reach) return std::nullopt;
  return Cost{1, *apart < kSameWavelength ? 0 : *apart, !is_named};
}

double reach_of(const Traits& band, const std::vector<Traits>& all) {
  double reach = INFINITY;
  for (const Traits& other : all) {
    const double apart = std::abs(other.wavelength - band.wavelength);
    if (other.wavelength > 0 && other.source == band.source && apart > 2 * kSameWavelength)
      reach = std::min(reach, apart / 2);
  }
  return reach;
}

// The best pairs first, and among equals in the files' order, so that the first date's red stays the first.
std::vector<int> pair_by_evidence(const std::vector<Traits>& wanted, const std::vector<Traits>& bands,
                                  bool has_same_count) {
  std::vector<std::tuple<Cost, size_t, size_t>> pairs;
  for (size_t own = 0; own < wanted.size(); ++own) {
    if (wanted[own].name.empty() && !wanted[own].is_known()) continue;
    const double reach = reach_of(wanted[own], wanted);
    for (size_t index = 0; index < bands.size(); ++index) {
      if (const auto cost = cost_of(wanted[own], bands[index], reach, has_same_count))
        pairs.emplace_back(*cost, own, index);
    }
  }
  std::ranges::sort(pairs);
  std::vector<int> found(wanted.size(), -1);
  std::vector<bool> is_taken(bands.size());
  for (const auto& [cost, own, index] : pairs) {
    if (found[own] >= 0 || is_taken[index]) continue;
    found[own] = static_cast<int>(index);
    is_taken[index] = true;
  }
  return found;
}

bool is_sensors_number(const BandInfo& band, int place) {
  const std::string name = last_part(band.name);
  return !band_number_in(name).empty() && band_number_in(name) != std::to_string(place + 1);
}

// Whether nothing that either says speaks against taking one for the other.
bool may_stand_for(const RasterInfo& info, int index, const WantedBands& wanted, size_t own) {
  const BandInfo& band = info.bands[index];
  const BandInfo& other = wanted.bands[own];
  // Two wavelengths that had been near enough would have been paired.
  if (measure_differently(other, band) || (other.wavelength > 0 && band.wavelength > 0)) return false;
  if (wanted.were_renamed || plain_band_name(last_part(band.name)) == plain_band_name(last_part(other.name)))
    return true;
  if ((is_sensors_number(band, index) && !other.common_name.empty()) ||
      (is_sensors_number(other, wanted.places[own]) && is_identified(band)))
    return false;
  return !has_telling_name(band, index, info.path) || !has_telling_name(other, wanted.places[own], "");
}

std::string describe(const BandInfo& band, int place) {
  std::string what = band.wavelength > 0 && band.common_name.empty() ? fmt::format("{:g} nm", 1000 * band.wavelength)
                                                                     : band.common_name;
  if (band.name.empty()) return what.empty() ? fmt::format("band {}", place + 1) : what;
  const bool says_it = what.empty() || lower_case(band.name) == what || band.has_default_color;
  return says_it ? band.name : fmt::format("{} ({})", band.name, what);
}

std::string first_few(std::vector<std::string> names) {
  constexpr size_t kMostShown = 16;
  const bool has_more = names.size() > kMostShown;
  if (has_more) names.resize(kMostShown);
  return join(names) + (has_more ? ", ..." : "");
}

[[noreturn]] void fail_on_missing(const RasterInfo& info, const WantedBands& wanted, const std::vector<int>& found,
                                  const std::string& owner) {
  std::vector<std::string> missing;
  for (size_t own = 0; own < found.size(); ++own) {
    if (found[own] < 0) missing.push_back(describe(wanted.bands[own], wanted.places[own]));
  }
  std::vector<std::string> present;
  for (const BandInfo& band : info.bands) present.push_back(describe(band, static_cast<int>(present.size())));
  throw Error(
      fmt::format("{} {} missing from '{}', whose bands are {}", first_few(missing), missing.size() == 1 ? "is" : "are",
                  info.path.string(), first_few(present)),
      fmt::format("it needs each band of {}, at its wavelength whatever the sensor; images.band_names says what "
                  "the file's bands are, and in training images.bands chooses those that all images have",
                  owner));
}

// Where the order of the file's bands is no more than a guess, or a default of GDAL's.
void check_order_is_stated(const RasterInfo& info, const WantedBands& wanted, const std::vector<int>& found,
                           int data_bands, const std::string& owner) {
  for (size_t own = 0; own < found.size(); ++own) {
    const BandInfo& band = info.bands[found[own]];
    const BandInfo& other = wanted.bands[own];
    const bool is_paired = (!other.name.empty() && !only_counts(other.name, wanted.places[own])) ||
                           (traits_of(other).is_known() && traits_of(band).is_known());
    if (band.has_guessed_place && !is_paired && found.size() > 1) {
      throw Error(
          fmt::format("nothing says in which order {} has the bands that '{}' has as files", owner, info.path.string()),
          fmt::format("list them in that order in images.band_names, as in [{}]",
                      first_few(collect(found, [&](int index) { return last_part(info.bands[index].name); }))));
    }
    // A picture has three bands. Satellites deliver four, with blue first, in files that GDAL tags as red first.
    const bool is_from_tag = other.name.empty() && other.wavelength == 0;
    if (band.has_default_color && is_identified(other) && !is_from_tag && data_bands > 3 &&
        found[own] != wanted.places[own]) {
      throw Error(fmt::format("'{}' says of its bands only what GDAL writes by default, red, green, blue, but {} has "
                              "them in another order",
                              info.path.string(), owner),
                  "say what they are with images.band_names, as in [blue, green, red, nir]");
    }
  }
}

}  // namespace

bool has_telling_name(const BandInfo& band, int place, const std::filesystem::path& path) {
  static const std::set<std::string> empty_words = {"band", "layer", "lyr", "gray", "grey", "data", "value", "image"};
  const std::string name = lower_case(last_part(band.name));
  if (name.empty()) return false;
  if (is_identified(band) || is_sensors_number(band, place)) return true;
  return name.size() > 1 && name.find_first_of("0123456789") == name.npos && !empty_words.contains(name) &&
         lower_case(path.stem().string()).find(name) == name.npos;
}

bool measure_differently(const BandInfo& first, const BandInfo& second) {
  return differ(traits_of(first), traits_of(second));
}

std::vector<int> find_like(const RasterInfo& info, const WantedBands& wanted, bool has_same_count) {
  // Most sets are of one kind of file, which may have hundreds of bands.
  const auto is_at = [&](const BandInfo& band, int place) {
    const auto says = [](const BandInfo& each) { return std::tie(each.name, each.common_name, each.wavelength); };
    return place < std::ssize(info.bands) && says(band) == says(info.bands[place]);
  };
  if (has_same_count && std::ranges::equal(wanted.bands, wanted.places, is_at)) return wanted.places;

  const std::vector<Traits> own_traits = collect(wanted.bands, traits_of);
  const std::vector<Traits> traits = collect(info.bands, traits_of);
  std::vector<int> found = pair_by_evidence(own_traits, traits, has_same_count);
  bool goes_by_name = false;
  for (size_t own = 0; own < found.size(); ++own) {
    // A model may take one band twice.
    const size_t first = std::ranges::find(wanted.places, wanted.places[own]) - wanted.places.begin();
    if (found[own] < 0) found[own] = found[first];
    goes_by_name = goes_by_name || (found[own] >= 0 && share_name(own_traits[own], traits[found[own]]));
  }
  std::vector<int> free(std::min<size_t>(info.bands.size(), wanted.file_bands > 0 ? wanted.file_bands : traits.size()));
  std::iota(free.begin(), free.end(), 0);
  std::erase_if(free, [&](int index) { return std::ranges::count(found, index) > 0; });
  for (size_t own = 0; has_same_count && own < found.size(); ++own) {
    const bool is_last = free.size() == 1 && std::ranges::count(found, -1) == 1;
    const int index = is_last ? free[0] : wanted.places[own];
    if (found[own] >= 0 || std::ranges::count(free, index) == 0) continue;
    const bool is_other =
        !own_traits[own].name.empty() && (wanted.needs_names || (goes_by_name && !traits[index].name.empty()));
    if (!is_other && may_stand_for(info, index, wanted, own)) found[own] = index;
  }
  return found;
}

std::vector<int> match_bands(const RasterInfo& info, const WantedBands& wanted, Alpha alpha, const std::string& owner) {
  const int present = count_data_bands(info, alpha);
  const bool has_same_count = wanted.file_bands == 0 || present == wanted.file_bands;
  const std::vector<int> found = find_like(info, wanted, has_same_count);
  if (std::ranges::max(found) < 0 && !has_same_count) {
    throw Error(
        fmt::format("'{}' has {}{}, but {} has {}", info.path.string(), count_of(present, "band"),
                    alpha == Alpha::mask && info.alpha_band() ? " and an alpha mask" : "", owner,
                    count_of(wanted.file_bands, "band")),
        info.is_expanded && wanted.file_bands == 1
            ? "its bands are the colours of its colour table; if the table's indices are meant, add --set "
              "dataset.images.expand_palette=false"
            : "all images need the same bands; gdal_translate -b can pick them, and images.band_names name them");
  }
  if (std::ranges::min(found) < 0) fail_on_missing(info, wanted, found, owner);
  check_order_is_stated(info, wanted, found, present, owner);
  return found;
}

}  // namespace delta::imagery
