#include "ml/data/differences.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/wording.h"
#include "imagery/band_choice.h"
#include "imagery/band_identity.h"
#include "imagery/scene.h"

namespace delta::ml {
namespace {

struct Warning {
  std::string message;
  std::string hint;
};

double two_digits(double value) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return unit * std::round(value / unit);
}

std::optional<Warning> other_pixel_size(const InputDescription& inputs, const imagery::Scene& scene) {
  constexpr double kLargestRatio = 1.8;
  const double size = scene.info().georeference.pixel_size;
  if (size <= 0 || inputs.pixel_size <= 0 ||
      std::max(size / inputs.pixel_size, inputs.pixel_size / size) < kLargestRatio)
    return std::nullopt;
  return Warning{fmt::format("'{}' has pixels of about {:g} m, but the model was trained on {:g} m",
                             scene.path().string(), two_digits(size), two_digits(inputs.pixel_size)),
                 "a network knows things by their size in pixels; --resample, or images.pixel_size: model, brings the "
                 "image to that size"};
}

// Nothing that either side says speaks against it, or the scene would not have been opened.
void note_other_band_names(const InputDescription& inputs, const imagery::Scene& scene, bool& is_said) {
  const InputBand& trained = inputs.bands.front();
  const imagery::BandInfo& given = scene.info().bands[scene.bands().front()];
  const bool is_known = imagery::is_identified(given) && (!trained.common_name.empty() || trained.wavelength > 0);
  if (trained.name.empty() || given.name.empty() || is_known || find_band(scene.info(), trained.name)) return;
  const std::string text = fmt::format(
      "No band of '{}' is named as in training, so they are taken in order: '{}' stands for '{}' [images.band_names]",
      scene.path().string(), given.name, trained.name);
  std::exchange(is_said, true) ? log::verbose(text) : log::note(text);
}

std::optional<Warning> other_nodata(const InputDescription& inputs, const imagery::Scene& scene) {
  const imagery::NodataValue& used = inputs.validity.nodata_value;
  const std::optional<long double>& declared = scene.info().bands[scene.bands().front()].nodata;
  if (used.source != imagery::NodataValue::Source::given || !declared || !std::isfinite(*declared) ||
      static_cast<float>(*declared) == static_cast<float>(used.value)) {
    return std::nullopt;
  }
  return Warning{fmt::format("'{}' declares the nodata value {:g}, but {:g} is used in its place",
                             scene.path().string(), static_cast<double>(*declared), used.value),
                 "to go by the file, add --set dataset.images.nodata_value=file"};
}

struct Kind {
  std::optional<Warning> (*find)(const InputDescription&, const imagery::Scene&);
  const char* what;
};

constexpr std::array kKinds = {Kind{other_pixel_size, "another pixel size than in training"},
                               Kind{other_nodata, "another nodata value than is used"}};

}  // namespace

void DifferencesFromTraining::add(const imagery::Scene& scene) {
  ++scenes_;
  note_other_band_names(inputs_, scene, has_noted_names_);
  for (size_t kind = 0; kind < kKinds.size(); ++kind) {
    const std::optional<Warning> warning = kKinds[kind].find(inputs_, scene);
    if (!warning) continue;
    if (counts_.at(kind)++ == 0) {
      log::warning(warning->message, warning->hint);
    } else {
      log::verbose(warning->message);
    }
  }
}

void DifferencesFromTraining::conclude() const {
  for (size_t kind = 0; kind < kKinds.size(); ++kind) {
    if (counts_.at(kind) < 2) continue;
    log::warning(
        fmt::format("{} of {} have {}", format_count(counts_.at(kind)), count_of(scenes_, "image"), kKinds[kind].what),
        "-v names each of them");
  }
}

}  // namespace delta::ml
