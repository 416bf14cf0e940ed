#include "ml/tasks/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/wording.h"

namespace delta::ml {
namespace {

// Five stops of viridis.
constexpr std::array<imagery::Color, 5> kStops = {0x440154, 0x3b528b, 0x21918c, 0x5ec962, 0xfde725};
// So that a few outliers do not make all else one colour.
constexpr double kDeviationsShown = 2.5;

}  // namespace

std::string describe(const Units& units) {
  return fmt::format("{}, from {:.5g} to {:.5g}, with mean {:.5g} and deviation {:.5g}", printable(units.name),
                     units.minimum, units.maximum, units.mean, units.deviation);
}

config::Value fields_of(const Units& units) {
  return config::Value::map({{"name", units.name},
                             {"mean", units.mean},
                             {"deviation", units.deviation},
                             {"minimum", units.minimum},
                             {"maximum", units.maximum}});
}

void UnitsTally::add(double value) {
  if (count_++ == 0) origin_ = value;
  sum_ += value - origin_;
  sum_of_squares_ += (value - origin_) * (value - origin_);
  low_ = std::min(low_, value);
  high_ = std::max(high_, value);
}

Units UnitsTally::units(std::string name) const {
  const double count = std::max(static_cast<double>(count_), 1.0);
  const double mean = sum_ / count;
  return {std::move(name), origin_ + mean, std::sqrt(std::max(sum_of_squares_ / count - mean * mean, 0.0)), low_,
          high_};
}

ColorRamp::ColorRamp(const Units& units)
    : low(std::max(units.minimum, units.mean - kDeviationsShown * units.deviation)),
      high(std::min(units.maximum, units.mean + kDeviationsShown * units.deviation)) {}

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
