#include "ml/tasks/quantity.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/wording.h"

namespace delta::ml {
namespace {

// Five stops of viridis.
constexpr std::array<imagery::Color, 5> kStops = {0x440154, 0x3b528b, 0x21918c, 0x5ec962, 0xfde725};
// So that a few outliers do not make all else one colour.
constexpr double kDeviationsShown = 2.5;

}  // namespace

std::string describe(const Quantity& quantity) {
  return fmt::format("{}, from {:.5g} to {:.5g}, with mean {:.5g} and deviation {:.5g}", printable(quantity.name),
                     quantity.minimum, quantity.maximum, quantity.mean, quantity.deviation);
}

ColorRamp::ColorRamp(const Quantity& quantity)
    : low(std::max(quantity.minimum, quantity.mean - kDeviationsShown * quantity.deviation)),
      high(std::min(quantity.maximum, quantity.mean + kDeviationsShown * quantity.deviation)) {}

imagery::Color ColorRamp::color_of(double value) const {
  const double place = (kStops.size() - 1) * (high > low ? std::clamp((value - low) / (high - low), 0.0, 1.0) : 0);
  const size_t stop = std::min(static_cast<size_t>(place), kStops.size() - 2);
  imagery::Color color = 0;
  for (const int shift : {16, 8, 0}) {
    const auto channel = [&](size_t index) { return static_cast<double>(kStops[index] >> shift & 0xff); };
    const double mixed = std::lerp(channel(stop), channel(stop + 1), place - static_cast<double>(stop));
    color |= static_cast<imagery::Color>(std::lround(mixed)) << shift;
  }
  return color;
}

}  // namespace delta::ml
