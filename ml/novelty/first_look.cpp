#include "ml/novelty/first_look.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/collect.h"
#include "base/wording.h"
#include "config/json.h"
#include "imagery/scenes/composite.h"
#include "ml/novelty/corrections.h"
#include "ml/novelty/novelty.h"
#include "ml/novelty/scene_sample.h"
#include "ml/novelty/trained_range.h"

namespace delta::ml {
namespace {

FirstLook judge_sample(const SceneToJudge& subject, int64_t places, int64_t rows) {
  const InputDescription& inputs = subject.inputs;
  FirstLook look{.sample = sample_scene(subject.scene, {.places = places, .area = subject.area, .rows = rows})};
  if (look.sample.empty()) return look;
  if (inputs.seen) look.unfamiliar_share = unfamiliar_share(novelty_of(*inputs.seen, inputs, look.sample));
  if (look.unfamiliar_share > 0.5) {
    look.verdict = Familiarity::unfamiliar;
  } else if (const std::optional<RangeFault> fault = find_range_fault(subject.scene, inputs, look.sample)) {
    // Fractions in place of counts all look like shadow, which is familiar. So the share would mislead.
    if (fault->is_certain) return {Familiarity::unfamiliar, std::nullopt, std::move(look.sample)};
    if (!inputs.seen) look.verdict = Familiarity::doubtful;
  }
  return look;
}

// The blocks of a small scene stay cached for the work. Those of a large one are decoded twice, so few are taken.
int64_t places_for(const imagery::Scene& scene) {
  constexpr int64_t kLeastPlaces = 16;
  constexpr int64_t kMostPlaces = 64;
  constexpr int64_t kCachedValues = 32 << 20;
  const int64_t pixels = scene.size().area();
  const int64_t pixels_to_place = pixels * scene.band_count() <= kCachedValues ? 2048 : 24 * 512 * 512;
  return std::clamp(pixels / pixels_to_place, kLeastPlaces, kMostPlaces);
}

// The band to which images.scale and images.offset apply. A mosaic or a stack gets its values already scaled.
const imagery::BandInfo& band_as_stored(const imagery::RasterInfo& info, size_t index, const std::string& source,
                                        const InputDescription& inputs) {
  const imagery::BandInfo& band = info.bands[std::min(index, info.bands.size() - 1)];
  if (!info.composite || !band.is_scaled || band.scale != 1 || band.offset != 0) return band;
  const imagery::Composite::Parts& parts = info.composite->parts;
  const auto own = std::ranges::find(inputs.sources, source, &imagery::TrainedSource::name);
  if (own == inputs.sources.end() || parts.size() != inputs.sources.size())
    return band_as_stored(parts.front(), index, source, inputs);
  return band_as_stored(parts[own - inputs.sources.begin()], 0, {}, inputs);
}

Diagnosis for_other_values(const SceneToJudge& subject, const Correction& correction, const std::string& section) {
  const imagery::RasterInfo& info = subject.scene.info();
  const int first = *std::ranges::find_if(subject.scene.bands(),
                                          [&](int band) { return is_of_source(info.bands[band], correction.source); });
  const imagery::BandInfo& band = band_as_stored(info, first, correction.source, subject.inputs);
  const std::string keys = correction.source.empty() ? section : section + ".sources." + correction.source;
  std::vector<std::string> causes;
  std::string remedy = "add";
  if (correction.offset != 0) {
    causes.push_back(fmt::format("an offset of {:g}", -correction.offset));
    // The key is in raw values, and replaces the file's offset. What rounding leaves of two that cancel is none.
    const double sum = band.offset + correction.offset;
    remedy +=
        fmt::format(" --set {}.offset={:g}", keys, std::abs(sum / correction.offset) < 1e-6 ? 0 : sum / band.scale);
  }
  if (std::abs(correction.scale - 1) > 1e-9) {
    causes.push_back(fmt::format("another scale, {:g} times that of training", 1 / correction.scale));
    remedy += fmt::format(" --set {}.scale={:g}", keys, band.scale * correction.scale);
  }
  const std::string whose =
      correction.source.empty() ? "its values" : fmt::format("the values of '{}'", correction.source);
  return {fmt::format("{} seem to have {}", whose, join(causes, " and ")), remedy, true};
}

// As a list in --set has it, within a shell's single quotes.
std::string name_in_list(const std::string& name) {
  const bool is_plain = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == std::string::npos;
  return is_plain ? name : replace_all(config::to_json(config::Value(name)), "'", R"('\'')");
}

// Bands are matched by name before their place counts, so only a model without names is served by moving them.
Diagnosis for_other_order(const SceneToJudge& subject, const std::vector<int>& order, const std::string& section) {
  const bool is_reversed = std::ranges::is_sorted(order, std::greater());
  Diagnosis diagnosis{fmt::format("its bands seem to be in {} order", is_reversed ? "reverse" : "another"), {}, true};
  std::vector<std::string> names;
  for (size_t place = 1; place <= order.size(); ++place) names.push_back(fmt::format("band{}", place));
  int unnamed = 0;
  const std::span<const InputBand> trained = subject.inputs.read_bands();
  for (size_t index = 0; index < trained.size(); ++index) {
    const std::string& name = trained[index].name.empty() ? trained[index].common_name : trained[index].name;
    unnamed += name.empty() ? 1 : 0;
    if (!name.empty()) names[order[subject.scene.bands()[index]]] = name;
  }
  if (unnamed == 0 || (unnamed == 1 && trained.size() == order.size())) {
    diagnosis.remedy = fmt::format("add --set '{}.band_names=[{}]'", section, join(collect(names, name_in_list)));
  } else {
    const auto flag = [](int band) { return fmt::format("-b {}", band + 1); };
    diagnosis.remedy =
        fmt::format("put them in the order of training with gdal_translate {}", join(collect(order, flag), " "));
  }
  return diagnosis;
}

// No ground has exactly one value in all bands over a good part of a scene.
std::optional<Diagnosis> for_undeclared_fill(const SceneToJudge& subject, const FirstLook& look,
                                             const std::string& section) {
  const size_t bands = subject.inputs.bands.size();
  const size_t read = subject.inputs.read_bands().size();
  if (!look.unfamiliar_share || !subject.inputs.sources.empty()) return std::nullopt;
  const std::vector<float> novelties = novelty_of(subject.inputs.seen.value(), subject.inputs, look.sample);
  std::map<float, size_t> counts;
  for (size_t pixel = 0; pixel < novelties.size(); ++pixel) {
    const std::span<const float> own(&look.sample[pixel * bands], read);
    if (novelties[pixel] > kFamiliar && std::ranges::count(own, own[0]) == std::ssize(own)) ++counts[own[0]];
  }
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; });
  if (commonest == counts.end() || 3 * commonest->second < novelties.size()) return std::nullopt;
  const imagery::BandInfo& band = band_as_stored(subject.scene.info(), subject.scene.bands()[0], {}, subject.inputs);
  const auto raw = static_cast<float>((commonest->first - band.offset) / band.scale);
  const float value = band.type < imagery::PixelType::float32 ? std::round(raw) : raw;
  return Diagnosis{fmt::format("much of it is {} in every band, which seems to be nodata", value),
                   fmt::format("add --set {}.nodata_value={}", section, value), true};
}

Diagnosis for_other_ground(const InputDescription& inputs, const FirstLook& look) {
  return {"it seems to show another season, landscape or sensor, or cloud: " +
              describe_farthest_band(inputs, band_medians(look.sample, inputs.bands.size())),
          "label some of this scene and train on it too, afresh or with --init; mask any cloud"};
}

// Unset if no key mends the scene.
std::optional<Diagnosis> find_mistake(const SceneToJudge& subject, const FirstLook& look, const std::string& section) {
  if (std::optional<Diagnosis> fill = for_undeclared_fill(subject, look, section)) return fill;
  const std::optional<Correction> correction = find_correction(subject.scene, subject.inputs, subject.area);
  if (!correction) return std::nullopt;
  return correction->order.empty() ? for_other_values(subject, *correction, section)
                                   : for_other_order(subject, correction->order, section);
}

}  // namespace

FirstLook look_at(const SceneToJudge& subject) {
  // Few places show that a scene is far from half unfamiliar. Only more can show that it is over half.
  constexpr double kPlainlyFamiliar = 0.3;
  constexpr int64_t kLeastPlacesToStop = 96;
  // To reach a row of a PNG or a JPEG, all above it are decoded. The cache keeps so many pixels for the work.
  constexpr int64_t kSequentialPixels = 32 << 20;
  if (!subject.inputs.seen && !knows_its_range(subject.inputs)) return {};
  const imagery::Size size = subject.scene.size();
  const int64_t rows = subject.scene.info().sequential ? ceil_div(kSequentialPixels, size.columns) : size.rows;
  const int64_t places = places_for(subject.scene);
  FirstLook look = judge_sample(subject, places, rows);
  const bool is_settled = look.sample.empty() ? rows >= size.rows
                                              : look.verdict == Familiarity::familiar &&
                                                    look.unfamiliar_share.value_or(0) < kPlainlyFamiliar;
  return is_settled ? look : judge_sample(subject, std::max(4 * places, kLeastPlacesToStop), size.rows);
}

Diagnosis diagnose(const SceneToJudge& subject, const FirstLook& look, const std::string& section) {
  const std::string name = subject.scene.path().string();
  const bool is_sure = look.verdict == Familiarity::unfamiliar;
  const std::optional<Diagnosis> mistake = is_sure ? find_mistake(subject, look, section) : std::nullopt;
  if (look.unfamiliar_share) {
    Diagnosis diagnosis = mistake ? *mistake : for_other_ground(subject.inputs, look);
    diagnosis.problem = fmt::format("{} of '{}' is unlike the training data, so its map is likely to be wrong; {}",
                                    describe_share(*look.unfamiliar_share), name, diagnosis.problem);
    return diagnosis;
  }
  const std::string fault =
      fmt::format("the values of '{}' are far from the range that the model was trained on, so its map {} wrong: {}",
                  name, is_sure ? "is likely to be" : "may be",
                  find_range_fault(subject.scene, subject.inputs, look.sample).value().words);
  if (mistake) return {fault + "; " + mistake->problem, mistake->remedy, true};
  return {
      fault,
      fmt::format(
          "check the units, the order of the bands and the nodata value; {0}.scale and {0}.offset replace the file's",
          section),
      true};
}

std::string describe_share(double share) { return share < 0.01 ? "under 1%" : fmt::format("{:.0f}%", 100 * share); }

}  // namespace delta::ml
