#include "ml/data/training_images.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"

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

// Empty unless the file has a band of each name.
std::vector<int> find_named_bands(const RasterInfo& info, const std::vector<InputBand>& bands) {
  std::vector<int> indices;
  for (const InputBand& band : bands) {
    const std::optional<int> index = find_like(info, band.name, band.common_name);
    if (!index) return {};
    indices.push_back(*index);
  }
  return indices;
}

bool has_band_names(const RasterInfo& file) { return !file.bands[0].name.empty(); }

std::string names_of(const RasterInfo& file) {
  std::vector<std::string> names;
  for (const imagery::BandInfo& band : file.bands) names.push_back(band.name);
  return join(names);
}

// Names are kept if they tell the bands apart. Many programs fill them with the file's own name, so they are dropped if
// another file shares none of them, unless a third one has them all.
std::vector<InputBand> name_bands(const std::vector<RasterInfo>& files, const RasterInfo& first,
                                  const std::vector<int>& chosen) {
  std::vector<InputBand> bands;
  for (const int index : chosen) {
    const imagery::BandInfo& band = first.bands[index];
    bands.push_back({.number = index + 1, .name = band.name, .common_name = band.common_name, .units = band.units});
  }
  bool names_hold = find_named_bands(first, bands) == chosen;
  const RasterInfo* stranger = nullptr;
  int matching = 0;
  for (const RasterInfo& file : files) {
    if (!names_hold || !has_band_names(file)) continue;
    if (!find_named_bands(file, bands).empty()) {
      ++matching;
      continue;
    }
    const auto is_there = [&](const InputBand& band) {
      return find_like(file, band.name, band.common_name).has_value();
    };
    if (std::ranges::any_of(bands, is_there)) {
      throw Error(fmt::format("'{}' has a band '{}', but '{}' has none", first.path.string(),
                              std::ranges::find_if_not(bands, is_there)->name, file.path.string()),
                  "choose the bands that all images have, with images.bands");
    }
    if (stranger == nullptr) stranger = &file;
  }
  if (stranger != nullptr && matching > 1) {
    log::warning(fmt::format("no band of '{}' is named as in '{}', so they are taken in order: {} stand for {}",
                             stranger->path.string(), first.path.string(), names_of(*stranger), names_of(first)),
                 "check that order, or give its bands the same names");
  } else if (stranger != nullptr) {
    log::note(fmt::format("'{}' and '{}' name their bands differently, so bands are taken in order",
                          first.path.string(), stranger->path.string()));
    names_hold = false;
  }
  for (InputBand& band : bands) {
    if (!names_hold) band.name.clear();
  }
  return bands;
}

// Where the files that are taken in order have each name. They must not contradict each other.
class BandPlaces {
 public:
  void add(const RasterInfo& file, const std::vector<int>& bands) {
    for (const int index : bands) {
      const std::string& name = file.bands[index].name;
      if (name.empty() || std::ranges::count(file.bands, name, &imagery::BandInfo::name) > 1) continue;
      // B04 is B4.
      const std::string key = lower_case(name.starts_with("B0") ? "B" + name.substr(2) : name);
      const auto& [place, path] = places_.try_emplace(key, index, file.path.string()).first->second;
      if (place == index) continue;
      throw Error(fmt::format("'{}' is band {} of '{}' but band {} of '{}', and their bands are taken in order, since "
                              "not all images name them alike",
                              name, place + 1, path, index + 1, file.path.string()),
                  "give the bands of all images the same names, or the same order; gdal_translate -b can reorder them");
    }
  }

 private:
  std::map<std::string, std::pair<int, std::string>> places_;
};

void warn_of_mixed_units(const std::vector<RasterInfo>& files) {
  const auto units_of = [](const RasterInfo& file) {
    const imagery::BandInfo& band = file.bands[0];
    if (band.scale != 1 || band.is_scaled || band.type >= imagery::PixelType::float32) return "fractions";
    return band.type <= imagery::PixelType::int8 ? "bytes" : "larger whole numbers";
  };
  for (const RasterInfo& file : files) {
    if (std::string_view(units_of(file)) == units_of(files[0])) continue;
    return log::warning(
        fmt::format("'{}' holds {}, but '{}' holds {}", files[0].path.string(), units_of(files[0]), file.path.string(),
                    units_of(file)),
        "check that the images are in the same units; a scale and offset that a file declares are applied");
  }
}

double median_pixel_size(const std::vector<RasterInfo>& files) {
  std::vector<double> sizes;
  for (const RasterInfo& file : files) {
    if (file.georeference.pixel_size > 0) sizes.push_back(file.georeference.pixel_size);
  }
  std::sort(sizes.begin(), sizes.end());
  return sizes.empty() ? 0 : sizes[sizes.size() / 2];
}

}  // namespace

std::vector<std::optional<Scene>> open_training_images(const std::vector<imagery::FoundFile>& found,
                                                       const imagery::ImageSettings& settings,
                                                       const std::shared_ptr<RasterCache>& cache,
                                                       InputDescription& inputs, const OnFault& on_fault) {
  std::vector<RasterInfo> files;
  std::vector<size_t> places;  // among those found
  for (size_t place = 0; place < found.size(); ++place) {
    throw_if_interrupted();
    if (!survives(on_fault, [&] { files.push_back(found[place].read_info()); })) continue;
    if (inputs.raw_values) forget_declared_units(files.back());
    places.push_back(place);
  }
  std::vector<std::optional<Scene>> scenes(found.size());
  if (files.empty()) return scenes;
  inputs.validity = settings.validity;
  const Alpha alpha = inputs.validity.alpha = decide_alpha(settings.validity.alpha, files, cache);
  const auto named = std::ranges::find_if(files, has_band_names);
  const RasterInfo first = named != files.end() ? *named : files[0];
  inputs.file_bands = count_data_bands(first, alpha);
  inputs.bands = name_bands(files, first, choose_bands(first, settings.bands, alpha, settings.bands_exclude));
  warn_of_mixed_units(files);
  inputs.pixel_size = median_pixel_size(files);
  inputs.reading = settings.reading;
  keep_sources(settings, inputs);
  const std::vector<InputBand> read_bands = inputs.bands;
  inputs.indices = settings.indices;
  for (size_t index = 0; index < inputs.indices.size(); ++index) {
    inputs.bands.push_back(
        {.number = static_cast<int>(first.bands.size() + index + 1), .name = inputs.indices[index].name});
  }

  BandPlaces in_order;
  const auto open = [&](RasterInfo& file) {
    std::vector<int> bands = find_named_bands(file, read_bands);
    if (bands.empty() && count_data_bands(file, alpha) != inputs.file_bands) {
      throw Error(fmt::format("'{}' has {}, but '{}' has {}", file.path.string(),
                              count_of(count_data_bands(file, alpha), "band"), first.path.string(), inputs.file_bands),
                  "all training images need the same bands");
    }
    if (bands.empty()) {
      bands = choose_bands(file, settings.bands, alpha, settings.bands_exclude);
      in_order.add(file, bands);
    }
    for (size_t index = 0; index < bands.size(); ++index) {
      check_units(file, bands[index], read_bands[index].units, fmt::format("'{}' holds", first.path.string()));
    }
    return scene_with_indices(std::move(file), std::move(bands), inputs, inputs.validity, cache);
  };
  for (size_t index = 0; index < files.size(); ++index)
    survives(on_fault, [&] { scenes[places[index]] = open(files[index]); });
  return scenes;
}

}  // namespace delta::ml
