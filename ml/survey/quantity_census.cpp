#include "ml/survey/quantity_census.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace delta::ml {
namespace {

constexpr std::array<float, 10> kUsualFills = {-999'999, -99'999, -32'768, -32'767, -9999,
                                               -999,     255,     9999,    32'767,  65'535};

}  // namespace

void QuantityCensus::Range::add(double value) {
  low = std::min(low, value);
  high = std::max(high, value);
}

void QuantityCensus::add(std::span<imagery::LabelCode> codes, std::span<uint8_t> counted,
                         const imagery::Labels& labels) {
  for (size_t pixel = 0; pixel < codes.size(); ++pixel) {
    if (counted[pixel] == 0 || codes[pixel] == imagery::kNoCode) {
      counted[pixel] = 0;
      codes[pixel] = imagery::kNoCode;
      continue;
    }
    const float value = imagery::value_of_code(codes[pixel]);
    if (pixels_++ == 0) origin_ = value;
    sum_ += value - origin_;
    sum_of_squares_ += (value - origin_) * (value - origin_);
    all_.add(value);
    if (!std::ranges::binary_search(kUsualFills, value)) {
      without_fill_.add(value);
    } else if (!fills_.contains(value)) {
      fills_[value] = labels.path();
    }
  }
}

Units QuantityCensus::quantity(std::string name) const {
  const double count = std::max(static_cast<double>(pixels_), 1.0);
  const double mean = sum_ / count;
  return {std::move(name), origin_ + mean, std::sqrt(std::max(sum_of_squares_ / count - mean * mean, 0.0)), all_.low,
          all_.high};
}

void QuantityCensus::check_for_fill() const {
  const auto [low, high] = without_fill_;
  for (const auto& [fill, path] : fills_) {
    if (low > high || (fill >= 2 * low - high && fill <= 2 * high - low)) continue;
    throw Error(fmt::format("the labels '{}' hold {:g}, which looks like fill but is not declared as nodata: the other "
                            "values run from {:g} to {:g}",
                            path.string(), fill, low, high),
                fmt::format("list it in labels.ignore, as in --set dataset.labels.ignore={:g}; if it is real, set "
                            "labels.nodata_value: none",
                            fill));
  }
}

}  // namespace delta::ml
