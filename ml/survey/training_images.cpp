#include "ml/survey/training_images.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/interrupt.h"
#include "base/log.h"
#include "imagery/rasters/band_identity.h"
#include "imagery/scenes/value_samples.h"

namespace delta::ml {
namespace {

using imagery::Alpha;
using imagery::RasterCache;
using imagery::RasterInfo;
using imagery::Scene;

Alpha decide_alpha(Alpha setting, const std::vector<RasterInfo>& files, const std::shared_ptr<RasterCache>& cache) {
  if (setting != Alpha::automatic) return setting;
  const Alpha alpha = judge_alpha(files, cache);
  if (alpha == Alpha::mask) log::note("The alpha band looks like a mask and is used as one [images.alpha]");
  if (alpha == Alpha::data) log::note("The band tagged as alpha looks like imagery and is used as such [images.alpha]");
  return alpha;
}

bool has_band_names(const RasterInfo& file) { return !file.bands[0].name.empty(); }

bool has_name_of(const RasterInfo& file, const InputBand& band) { return find_band(file, band.name).has_value(); }

// Names are kept if they tell the bands apart. Many programs fill them with the file's own name, so they are dropped if
// another file shares none of them, unless a third one has them all or they say what the bands measure.
std::vector<InputBand> name_bands(const std::vector<RasterInfo>& files, const RasterInfo& first,
                                  const std::vector<int>& chosen) {
  std::vector<InputBand> bands;
  bool names_hold = true;
  bool names_tell = false;
  for (const int index : chosen) {
    const imagery::BandInfo& band = first.bands[index];
    bands.push_back({.number = index + 1,
                     .name = band.name,
                     .common_name = band.common_name,
                     .units = band.units,
                     .wavelength = band.wavelength,
                     .has_default_color = band.has_default_color});
    names_hold =
        names_hold && (band.name.empty() || std::ranges::count(first.bands, band.name, &imagery::BandInfo::name) == 1);
    names_tell = names_tell || has_telling_name(band, index, first.path);
  }
  const RasterInfo* stranger = nullptr;
  int matching = 0;
  for (const RasterInfo& file : files) {
    if (!names_hold || names_tell || !has_band_names(file)) continue;
    if (std::ranges::any_of(bands, [&](const InputBand& band) { return has_name_of(file, band); })) {
      ++matching;
    } else if (stranger == nullptr) {
      stranger = &file;
    }
  }
  if (stranger != nullptr) {
    log::note(fmt::format("'{}' and '{}' name their bands differently, so bands are taken in order [images.band_names]",
                          first.path.string(), stranger->path.string()));
    names_hold = matching > 1;
  }
  for (InputBand& band : bands) {
    if (!names_hold) band.name.clear();
  }
  return bands;
}

// What any image says of a band holds for the later ones, and for the model. False if it says nothing new.
bool learn_identities(const RasterInfo& file, const std::vector<int>& found, std::vector<InputBand>& bands) {
  bool has_learnt = false;
  for (size_t index = 0; index < found.size(); ++index) {
    const imagery::BandInfo& said = file.bands[found[index]];
    InputBand& band = bands[index];
    const bool is_known = band.wavelength > 0 || (!band.common_name.empty() && !band.has_default_color);
    if (is_known || !imagery::is_identified(said)) continue;
    band.common_name = said.common_name;
    band.wavelength = said.wavelength;
    band.has_default_color = false;
    has_learnt = true;
  }
  return has_learnt;
}

// By a band's plain name: its index, and the first file that has it there.
using BandPlaces = std::map<std::string, std::pair<int, std::string>>;

// Files whose bands are taken in order must not have one name in different places.
void check_band_places(const RasterInfo& file, const std::vector<int>& bands, BandPlaces& places) {
  for (const int index : bands) {
    const std::string& name = file.bands[index].name;
    if (name.empty() || std::ranges::count(file.bands, name, &imagery::BandInfo::name) > 1) continue;
    const auto& [place, path] =
        places.try_emplace(imagery::plain_band_name(name), index, file.path.string()).first->second;
    if (place == index) continue;
    throw Error(fmt::format("'{}' is band {} of '{}' but band {} of '{}', and their bands are taken in order, since "
                            "not all images name them alike",
                            name, place + 1, path, index + 1, file.path.string()),
                "give the bands of all images the same names, or the same order; gdal_translate -b can reorder them");
  }
}

// Files that are stored differently may yet be in the same units, so the values of one of each kind are looked at.
class MixedUnits {
 public:
  void add(const RasterInfo& file, int index) {
    const imagery::BandInfo& band = file.bands[index];
    const std::string kind = band.scale != 1 || band.is_scaled          ? "scaled values"
                             : band.type >= imagery::PixelType::float32 ? "floating-point values"
                             : band.type <= imagery::PixelType::int8    ? "bytes"
                                                                        : "whole numbers";
    if (first_kind_.empty()) {
      first_kind_ = kind;
      first_ = {file, index};
    }
    if (kind == first_kind_ || !checked_.insert(kind).second) return;
    const double own = high_value(file, index);
    const double other = high_value(first_.first, first_.second);
    const auto [low, high] = std::minmax(own, other);
    // Ground may be several times as bright as other ground, but no byte is over 255.
    const bool is_past_bytes = (kind == "bytes" ? other : first_kind_ == "bytes" ? own : 0) > 1.25 * UINT8_MAX;
    if (low == 0 || (high < 20 * low && !is_past_bytes)) return;
    throw Error(fmt::format("'{}' holds {} of up to about {:.3g}, but '{}' holds {} of up to about {:.3g}",
                            first_.first.path.string(), first_kind_, other, file.path.string(), kind, own),
                "bring the images to the same units, as by declaring a scale with gdal_edit.py -scale; if they are "
                "in the same, name those in images.units");
  }

 private:
  // 0 if it is not known.
  static double high_value(const RasterInfo& file, int index) {
    std::vector<float> values = imagery::sorted_values(imagery::sample_windows(file, {index})[0]);
    // These are likely to be fill.
    std::erase_if(values, [](float value) { return value == 0 || value <= -9999 || value >= UINT16_MAX; });
    return values.empty() ? 0 : std::max(-values[values.size() / 20], values[values.size() * 19 / 20]);
  }

  std::string first_kind_;
  std::pair<RasterInfo, int> first_;
  std::set<std::string> checked_;
};

// Records the sources, without their files.
void keep_sources(const imagery::ImageSettings& settings, InputDescription& inputs) {
  if (settings.sources.empty()) return;
  inputs.grid = settings.grid.empty() ? settings.sources[0].name : settings.grid;
  for (const imagery::SourceSettings& source : settings.sources) {
    const imagery::MaskSettings mask = source.mask.value_or(imagery::MaskSettings());
    inputs.sources.push_back({source.name, source.reading, source.bands, source.nodata_value, source.nodata_rule,
                              source.alpha, source.fills.value_or(false), mask.values, mask.bits, mask.band});
  }
}

// Gives the file whose bands the others are matched to.
RasterInfo choose_inputs(const std::vector<RasterInfo>& files, const imagery::ImageSettings& settings, OpenedSet& set) {
  InputDescription& inputs = set.inputs;
  inputs.validity = settings.validity;
  const Alpha alpha = inputs.validity.alpha = decide_alpha(settings.validity.alpha, files, set.cache);
  const auto named = std::ranges::find_if(files, has_band_names);
  const RasterInfo& first = named != files.end() ? *named : files[0];
  inputs.file_bands = count_data_bands(first, alpha);
  inputs.bands = name_bands(files, first, choose_bands(first, settings.bands, alpha, settings.bands_exclude));
  inputs.reading = settings.reading;
  keep_sources(settings, inputs);
  inputs.indices = settings.indices;
  int number = static_cast<int>(first.bands.size());
  for (const imagery::BandIndex& index : inputs.indices)
    inputs.bands.push_back({.number = ++number, .name = index.name});
  return first;
}

}  // namespace

void open_training_images(const std::vector<imagery::FoundFile>& found, const DatasetSettings& settings,
                          OpenedSet& set) {
  if (!settings.preprocessing) throw no_default_scale();
  InputDescription& inputs = set.inputs;
  inputs = {.steps = settings.preprocessing->steps,
            .standardised = settings.preprocessing->standardised,
            .fill = settings.for_foreign_weights ? Fill::nodata : Fill::mean,
            .raw_values = settings.for_foreign_weights};
  std::vector<RasterInfo> files;
  std::vector<size_t> places;  // among those found
  for (size_t place = 0; place < found.size(); ++place) {
    throw_if_interrupted();
    if (!survives(settings.on_fault, [&] { files.push_back(found[place].read_info()); })) continue;
    if (inputs.raw_values) forget_declared_units(files.back());
    places.push_back(place);
  }
  set.scenes.resize(found.size());
  if (files.empty()) return;
  const RasterInfo first = choose_inputs(files, settings.images, set);

  BandPlaces in_order;
  MixedUnits units;
  imagery::WantedBands wanted = wanted_bands(inputs);
  const auto open = [&](RasterInfo& file) {
    std::vector<int> bands = match_bands(file, wanted, inputs.validity.alpha, fmt::format("'{}'", first.path.string()));
    const bool is_named =
        std::ranges::any_of(inputs.read_bands(), [&](const InputBand& band) { return has_name_of(file, band); });
    if (!is_named && !imagery::is_identified(file.bands[bands[0]])) check_band_places(file, bands, in_order);
    if (learn_identities(file, bands, inputs.bands)) wanted = wanted_bands(inputs);
    for (size_t index = 0; index < bands.size(); ++index) {
      check_units(file, bands[index], inputs.bands[index].units, fmt::format("'{}' holds", first.path.string()));
    }
    if (settings.images.reading.units.empty()) units.add(file, bands[0]);
    return scene_with_indices(std::move(file), std::move(bands), inputs, inputs.validity, set.cache);
  };
  for (size_t index = 0; index < files.size(); ++index)
    survives(settings.on_fault, [&] { set.scenes[places[index]].image = std::make_shared<Scene>(open(files[index])); });
}

}  // namespace delta::ml
