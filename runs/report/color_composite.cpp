#include "runs/report/color_composite.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "base/wording.h"

namespace delta::ml {
namespace {

std::optional<int> find_band(const InputDescription& inputs, const std::string& word) {
  for (int index = 0; index < std::ssize(inputs.bands); ++index) {
    const InputBand& band = inputs.bands[index];
    if (word == std::to_string(band.number) || (!word.empty() && lower_case(word) == lower_case(band.name)))
      return index;
  }
  return std::nullopt;
}

float value_of_rank(std::vector<float>& values, int64_t rank) {
  std::ranges::nth_element(values, values.begin() + rank);
  return values[rank];
}

}  // namespace

ShownBands choose_shown_bands(const InputDescription& inputs, const std::string& choice) {
  if (choice.empty()) {
    const std::array named = {find_band(inputs, "red"), find_band(inputs, "green"), find_band(inputs, "blue")};
    if (named[0] && named[1] && named[2]) return {*named[0], *named[1], *named[2]};
    return inputs.bands.size() >= 3 ? ShownBands{0, 1, 2} : ShownBands{0, 0, 0};
  }
  std::vector<std::string> known;
  for (const InputBand& band : inputs.bands)
    known.push_back(band.name.empty() ? std::to_string(band.number) : band.name);
  std::vector<int> chosen;
  std::istringstream words(choice);
  for (std::string word; std::getline(words >> std::ws, word, ',');) {
    const std::optional<int> index = find_band(inputs, word);
    if (!index)
      throw Error(fmt::format("--rgb names the band '{}', which the network does not get", word),
                  "its bands are " + join(known));
    chosen.push_back(*index);
  }
  if (chosen.size() != 1 && chosen.size() != 3)
    throw UsageError("--rgb needs three bands, or one for grey", "write --rgb 4,3,2");
  return {chosen.front(), chosen[chosen.size() / 2], chosen.back()};
}

ColorComposite::ColorComposite(std::span<const float> images, int64_t band_count, const ShownBands& bands) {
  for (size_t channel = 0; channel < bands.size(); ++channel) {
    std::vector<float> values;
    for (size_t at = bands[channel]; at < images.size(); at += band_count) {
      if (std::isfinite(images[at])) values.push_back(images[at]);
    }
    if (values.empty()) continue;
    const auto without = [&](int64_t cut) {
      return Stretch{bands[channel], value_of_rank(values, cut), value_of_rank(values, std::ssize(values) - 1 - cut)};
    };
    const Stretch usual = without(std::ssize(values) / 50);
    // A tile that is mostly padding has one value between those percentiles.
    stretches_[channel] = usual.low < usual.high ? usual : without(0);
  }
}

imagery::Color ColorComposite::color_of(const float* pixel) const {
  imagery::Color color = 0;
  for (const auto& [band, low, high] : stretches_) {
    const double level =
        high > low && !std::isnan(pixel[band]) ? 255 * std::clamp((pixel[band] - low) / (high - low), 0.0, 1.0) : 128;
    color = color << 8 | static_cast<imagery::Color>(level);
  }
  return color;
}

}  // namespace delta::ml
