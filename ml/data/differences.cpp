#include "ml/data/differences.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/wording.h"
#include "imagery/band_choice.h"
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

std::optional<Warning> other_band_names(const InputDescription& inputs, const imagery::Scene& scene) {
  const std::string& trained = inputs.bands.front().name;
  const std::string& given = scene.info().bands[scene.bands().front()].name;
  if (trained.empty() || given.empty() || find_like(scene.info(), trained, inputs.bands.front().common_name))
    return std::nullopt;
  return Warning{
      fmt::format("no band of '{}' is named as in training, so they are taken in order: '{}' stands for '{}'",
                  scene.path().string(), given, trained),
      "check that these are the bands that the model was trained on"};
}

// The order of a file's bands is its maker's, but that of band files is only delta's guess.
std::optional<Warning> stacked_for_unnamed_bands(const InputDescription& inputs, const imagery::Scene& scene) {
  if (!scene.info().composite || !inputs.bands.front().name.empty() || inputs.read_bands().size() < 2)
    return std::nullopt;
  std::vector<std::string> names;
  for (size_t index = 0; index < inputs.read_bands().size(); ++index)
    names.push_back(scene.info().bands[scene.bands()[index]].name);
  if (names.front().empty()) return std::nullopt;
  return Warning{fmt::format("the model's bands have no names, so those of '{}' are taken in the order {}",
                             scene.path().string(), join(names)),
                 "if it was trained on another order, list the band files in that order"};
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
                               Kind{other_band_names, "other band names than in training"},
                               Kind{stacked_for_unnamed_bands, "band files whose order is a guess"},
                               Kind{other_nodata, "another nodata value than is used"}};

}  // namespace

void DifferencesFromTraining::add(const imagery::Scene& scene) {
  ++scenes_;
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
