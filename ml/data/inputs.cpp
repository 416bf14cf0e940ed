#include "ml/data/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/log.h"
#include "base/wording.h"
#include "imagery/rasters/band_identity.h"
#include "imagery/scenes/composite.h"

namespace delta::ml {
namespace {

using imagery::Alpha;
using imagery::RasterInfo;

// No reflectance comes near this, and digital numbers are far above it.
constexpr double kLargeValue = 10;

imagery::BandInfo as_band_info(const InputBand& band) {
  return {.name = band.name,
          .common_name = band.common_name,
          .wavelength = band.wavelength,
          .has_default_color = band.has_default_color};
}

// Those of a foreign model are the user's choice, by numbers or by names that must be there.
std::vector<int> bands_for(const RasterInfo& info, const InputDescription& inputs, Alpha alpha) {
  imagery::WantedBands wanted = wanted_bands(inputs);
  wanted.needs_names = inputs.raw_values && !wanted.were_renamed;
  const bool says_nothing = std::ranges::all_of(
      wanted.bands, [](const imagery::BandInfo& band) { return band.name.empty() && band.common_name.empty(); });
  if (inputs.file_bands == 0 && says_nothing) {
    std::vector<imagery::BandChoice> numbers;
    for (const InputBand& band : inputs.read_bands()) numbers.emplace_back(band.number);
    return choose_bands(info, numbers, alpha);
  }
  return match_bands(info, wanted, alpha, "the model");
}

// Plain files have no units, but whole numbers are no reflectance.
void check_reflectance(const RasterInfo& info, int index, const InputBand& trained) {
  const imagery::BandInfo& band = info.bands[index];
  if (imagery::is_reflectance(band.units) && trained.units.empty() && trained.mean > kLargeValue) {
    throw Error(fmt::format("'{}' holds reflectance from 0 to 1, but the model was trained on values from {:g} to {:g}",
                            info.path.string(), trained.minimum, trained.maximum),
                "set images.scale, and images.offset if need be, to give it such values; 'scale: 1' keeps the size of "
                "the stored numbers");
  }
  const bool is_whole = band.type < imagery::PixelType::float32 && band.scale == 1 && !band.is_scaled;
  if (imagery::is_reflectance(trained.units) && trained.mean < kLargeValue && band.units.empty() && is_whole) {
    throw Error(fmt::format("'{}' holds whole numbers and declares no scale, but the model takes {} from 0 to 1",
                            info.path.string(), trained.units),
                "set images.scale and images.offset: reflectance is (raw + offset) times scale");
  }
}

// `prefix` is that of a source's bands.
imagery::Calibration calibration_for(const InputDescription& inputs, const std::string& prefix) {
  if (inputs.raw_values) return imagery::Calibration::none;
  const bool takes_numbers = std::ranges::all_of(inputs.read_bands(), [&](const InputBand& band) {
    return !(band.name + ".").starts_with(prefix) || (band.units.empty() && band.maximum > kLargeValue);
  });
  if (inputs.has_listed_values) return imagery::Calibration::as_listed;
  return takes_numbers ? imagery::Calibration::as_numbers : imagery::Calibration::corrected;
}

// Nothing that either side says speaks against it, or the bands would not have been matched.
void note_other_band_names(const InputBand& trained, const RasterInfo& info, int band) {
  const imagery::BandInfo& given = info.bands[band];
  const bool is_known = imagery::is_identified(given) && (!trained.common_name.empty() || trained.wavelength > 0);
  if (band + 1 != trained.number) return;
  if (trained.name.empty() || given.name.empty() || is_known || find_band(info, trained.name)) return;
  log::note_first<imagery::BandInfo>(fmt::format(
      "No band of '{}' is named as in training, so they are taken in order: '{}' stands for '{}' [images.band_names]",
      info.path.string(), given.name, trained.name));
}

// What the config says of the files at hand comes first.
void complete_source(imagery::SourceSettings& source, const imagery::TrainedSource& trained) {
  source.trained = trained;
  if (!source.nodata_value) source.nodata_value = trained.nodata_value;
  if (!source.nodata_rule) source.nodata_rule = trained.nodata_rule;
  if (source.alpha == Alpha::automatic) source.alpha = trained.alpha;
  if (!source.fills) source.fills = trained.fills;
  if (source.mask && source.mask->values.empty() && source.mask->bits.empty()) {
    source.mask->values = trained.mask_values;
    source.mask->bits = trained.mask_bits;
  }
  if (source.mask && !source.mask->band) source.mask->band = trained.mask_band;
  const bool had_mask = !trained.mask_values.empty() || !trained.mask_bits.empty();
  if (!had_mask || source.mask || source.declines_mask || source.reading.mask || source.reading.quality_mask == true)
    return;
  throw Error(
      fmt::format("the source '{}' had a mask in training and has none here, so clouds would be taken as ground",
                  source.name),
      "give it this ground's mask.files, or write 'mask: ~' to do without");
}

}  // namespace

bool is_band(const imagery::BandChoice& choice, const InputBand& band) {
  if (const int* number = std::get_if<int>(&choice)) return *number == band.number;
  return imagery::find_band({.bands = {as_band_info(band)}}, std::get<std::string>(choice)).has_value();
}

bool has_radar(const InputDescription& inputs) {
  std::string words = " ";
  for (const InputBand& band : inputs.bands) words += lower_case(band.name) + " ";
  std::ranges::replace_if(
      words, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  return std::ranges::any_of(std::array{" vv ", " vh ", " hh ", " hv "},
                             [&](const char* word) { return words.find(word) != std::string::npos; });
}

imagery::WantedBands wanted_bands(const InputDescription& inputs) {
  imagery::WantedBands wanted{.file_bands = inputs.file_bands, .were_renamed = !inputs.reading.band_names.empty()};
  for (const InputBand& band : inputs.read_bands()) {
    wanted.bands.push_back(as_band_info(band));
    wanted.places.push_back(band.number - 1);
  }
  // A model may store no more than a name such as "nir".
  imagery::identify_by_names(wanted.bands);
  return wanted;
}

void forget_declared_units(RasterInfo& info) {
  for (imagery::BandInfo& band : info.bands) {
    band.scale = 1;
    band.offset = 0;
  }
}

imagery::ImageSettings for_model(imagery::ImageSettings settings, const InputDescription& inputs) {
  settings.trained = inputs.reading;
  settings.trained.calibration = calibration_for(inputs, "");
  settings.trained_pixel_size = inputs.pixel_size;
  if (settings.reading.pixel_size == imagery::kModelsPixelSize) settings.reading.pixel_size = inputs.pixel_size;
  for (imagery::SourceSettings& source : settings.sources) {
    const auto trained = std::ranges::find(inputs.sources, source.name, &imagery::TrainedSource::name);
    if (trained == inputs.sources.end()) continue;
    imagery::TrainedSource own = *trained;
    own.reading.calibration = calibration_for(inputs, source.name + ".");
    complete_source(source, own);
    if (settings.grid.empty() && inputs.grid.substr(0, inputs.grid.find('.')) == source.name)
      settings.grid = inputs.grid;
  }
  return settings;
}

std::vector<imagery::BandPair> index_pairs(const RasterInfo& info, const std::vector<int>& bands,
                                           const InputDescription& inputs, Alpha alpha) {
  const std::span<const InputBand> trained = inputs.read_bands();
  // One of the model's own bands is where that was found, whatever this file calls it.
  const auto operand = [&](const imagery::BandChoice& choice) {
    const auto found = std::ranges::find_if(trained, [&](const InputBand& band) { return is_band(choice, band); });
    return found != trained.end() ? bands[found - trained.begin()] : choose_bands(info, {choice}, alpha)[0];
  };
  std::vector<imagery::BandPair> pairs;
  for (const imagery::BandIndex& index : inputs.indices)
    pairs.push_back({index.name, operand(index.first), operand(index.second)});
  return pairs;
}

imagery::Scene scene_with_indices(RasterInfo info, std::vector<int> bands, const InputDescription& inputs,
                                  const imagery::ValidityRules& rules,
                                  const std::shared_ptr<imagery::RasterCache>& cache) {
  const std::span<const InputBand> trained = inputs.read_bands();
  for (size_t index = 0; index < trained.size(); ++index) {
    const bool takes_numbers = inputs.raw_values && trained[index].units.empty();
    check_units(info, bands[index], takes_numbers ? imagery::kDigitalNumbers : trained[index].units, "the model takes");
    check_reflectance(info, bands[index], trained[index]);
  }
  const std::vector<imagery::BandPair> pairs = index_pairs(info, bands, inputs, rules.alpha);
  for (size_t index = 0; index < pairs.size(); ++index) bands.push_back(static_cast<int>(info.bands.size() + index));
  if (!pairs.empty()) info = with_indices(std::move(info), pairs);
  imagery::Scene scene(std::move(info), std::move(bands), rules, cache);
  if (inputs.fill == Fill::nodata) scene.fill_with_nodata();
  return scene;
}

imagery::Scene open_for_model(RasterInfo info, const InputDescription& inputs,
                              const std::shared_ptr<imagery::RasterCache>& cache) {
  imagery::ValidityRules rules = inputs.validity;
  if (inputs.raw_values) {
    forget_declared_units(info);
    if (rules.alpha == Alpha::automatic && std::ssize(info.bands) == inputs.file_bands) rules.alpha = Alpha::data;
  }
  // The training files had no alpha band, so the model cannot say what this one is.
  if (rules.alpha == Alpha::automatic && info.alpha_band()) {
    rules.alpha = *info.alpha_band() == inputs.file_bands ? Alpha::mask : imagery::judge_alpha({info}, cache);
  }
  std::vector<int> bands = bands_for(info, inputs, rules.alpha);
  if (!std::equal(bands.begin(), bands.end(), inputs.bands.begin(),
                  [](int index, const InputBand& band) { return index + 1 == band.number; })) {
    log::note(
        fmt::format("The bands of '{}' are matched to the model's by name, wavelength or colour [images.band_names]",
                    info.path.string()));
  }
  note_other_band_names(inputs.bands.front(), info, bands.front());
  return scene_with_indices(std::move(info), std::move(bands), inputs, rules, cache);
}

}  // namespace delta::ml
