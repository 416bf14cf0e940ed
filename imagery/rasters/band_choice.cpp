#include "imagery/rasters/band_choice.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/wording.h"
#include "imagery/rasters/spectrum.h"

namespace delta::imagery {
namespace {

bool are_alike(const std::string& first, const std::string& second) {
  return !first.empty() && plain_band_name(first) == plain_band_name(second);
}

template <class Test>
std::optional<int> first_band_that(const RasterInfo& info, Test test) {
  const auto found = std::ranges::find_if(info.bands, test);
  return found == info.bands.end() ? std::nullopt : std::optional(static_cast<int>(found - info.bands.begin()));
}

template <class Test>
std::optional<int> only_band_that(const RasterInfo& info, Test test) {
  return std::ranges::count_if(info.bands, test) == 1 ? first_band_that(info, test) : std::nullopt;
}

// Several red-edge bands may share a common name, which then names none.
std::optional<int> find_by_common_name(const RasterInfo& info, const std::string& name) {
  const auto has_it = [&](const BandInfo& band) { return are_alike(band.common_name, name); };
  if (std::ranges::any_of(info.bands, has_it)) return only_band_that(info, has_it);
  // Catalogues call Landsat's near infrared `nir08`, and a camera's only red edge is also its first.
  const SpectralRange* range = range_named(lower_case(name));
  return only_band_that(info, [&](const BandInfo& band) {
    return range != nullptr && range->name != "nir" && range->holds(band.wavelength);
  });
}

[[noreturn]] void fail_on_band_name(const RasterInfo& info, const std::string& name) {
  std::vector<std::string> names;
  for (const auto field : {&BandInfo::name, &BandInfo::common_name}) {
    for (const BandInfo& band : info.bands) {
      if (!(band.*field).empty()) names.push_back(band.*field);
    }
  }
  throw Error(fmt::format("'{}' has no band named '{}'", info.path.string(), name),
              names.empty() ? "its bands have no names; give them images.band_names, or choose them by number, from 1"
              : nearest_name(name, names) ? suggest_name(name, names)
                                          : "its bands are " + join(names));
}

int index_of(const RasterInfo& info, const BandChoice& choice, Alpha alpha) {
  const std::string* name = std::get_if<std::string>(&choice);
  const std::optional<int> band = name != nullptr ? find_band(info, *name) : std::get<int>(choice) - 1;
  if (!band) fail_on_band_name(info, *name);
  const int available = count_data_bands(info, alpha);
  if ((*band >= 0 && *band < available) || (name != nullptr && info.bands[*band].by_name_only)) return *band;
  throw Error(fmt::format("band {} is chosen, but '{}' has {}", *band + 1, info.path.string(),
                          count_of(available, "data band")),
              *band == info.alpha_band() ? "that band is taken as a mask; set images.alpha: data to use it"
                                         : "correct images.bands; bands are counted from 1");
}

}  // namespace

std::string plain_band_name(const std::string& name) {
  std::string plain = lower_case(name);
  const size_t start = plain.rfind('.') + 1;
  if (plain.size() == start + 3 && plain.compare(start, 2, "b0") == 0) plain.erase(start + 1, 1);
  return plain;
}

std::vector<int> all_bands(const RasterInfo& info, Alpha alpha) {
  std::vector<int> bands(info.bands.size() - (alpha == Alpha::mask && info.alpha_band() ? 1 : 0));
  std::iota(bands.begin(), bands.end(), 0);
  return bands;
}

int count_data_bands(const RasterInfo& info, Alpha alpha) {
  return static_cast<int>(std::ssize(all_bands(info, alpha)) -
                          std::ranges::count(info.bands, true, &BandInfo::by_name_only));
}

std::optional<int> find_band(const RasterInfo& info, const std::string& name) {
  // Exactly first, for a file that has both B4 and B04.
  auto found = first_band_that(
      info, [&](const BandInfo& band) { return !name.empty() && lower_case(band.name) == lower_case(name); });
  if (!found) found = first_band_that(info, [&](const BandInfo& band) { return are_alike(band.name, name); });
  if (!found) found = only_band_that(info, [&](const BandInfo& band) { return are_alike(band.asset, name); });
  return found ? found : find_by_common_name(info, name);
}

std::vector<int> choose_bands(const RasterInfo& info, const std::vector<BandChoice>& choices, Alpha alpha,
                              const std::vector<BandChoice>& excluded) {
  std::vector<int> bands(choices.empty() ? count_data_bands(info, alpha) : 0);
  std::iota(bands.begin(), bands.end(), 0);
  for (const BandChoice& choice : choices) bands.push_back(index_of(info, choice, alpha));
  for (const BandChoice& choice : excluded) std::erase(bands, index_of(info, choice, alpha));
  if (bands.empty()) {
    throw Error(fmt::format("no band of '{}' is left to read", info.path.string()),
                "check images.bands and images.bands_exclude");
  }
  return bands;
}

void check_units(const RasterInfo& info, int band, const std::string& expected, const std::string& others) {
  const std::string& units = info.bands[band].units;
  if (units.empty() || expected.empty() || units == expected) return;
  // One of them may be of either processing level.
  if ((units == kReflectance || expected == kReflectance) && is_reflectance(units) && is_reflectance(expected)) return;
  const char* hint =
      "use products of one processing level; if the difference is to be overlooked, set images.units to ";
  throw Error(fmt::format("'{}' holds {}, but {} {}", info.path.string(), units, others, expected),
              expected == kDigitalNumbers ? "NASA DELTA's values need its images.type, such as landsat or worldview"
              : units == kDigitalNumbers  ? "leave images.type out, to have the product's physical values"
                                          : hint + expected);
}

}  // namespace delta::imagery
