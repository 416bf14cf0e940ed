// Signed distances to the outline of the labelled objects, for the surface loss.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ml/losses/targets.h"

namespace delta::ml {
namespace {

constexpr double kFar = std::numeric_limits<double>::infinity();

enum class Side : uint8_t { neither, background, object };

// Replaces each value of a line by the least of value[other] + (position - other)², through the lower envelope of
// those parabolas (Felzenszwalb and Huttenlocher 2012).
void spread_along(double* line, int64_t length, int64_t stride) {
  struct Parabola {
    double centre;
    double height;
    double lowest_from;
  };
  std::vector<Parabola> envelope;
  for (int64_t index = 0; index < length; ++index) {
    Parabola next{static_cast<double>(index), line[index * stride], -kFar};
    if (next.height == kFar) continue;
    while (!envelope.empty()) {
      const Parabola& last = envelope.back();
      next.lowest_from = ((next.height - last.height) / (next.centre - last.centre) + next.centre + last.centre) / 2;
      if (next.lowest_from > last.lowest_from) break;
      envelope.pop_back();
    }
    envelope.push_back(next);
  }
  size_t lowest = 0;
  for (int64_t index = 0; index < length && !envelope.empty(); ++index) {
    const auto position = static_cast<double>(index);
    while (lowest + 1 < envelope.size() && envelope[lowest + 1].lowest_from <= position) ++lowest;
    const double offset = position - envelope[lowest].centre;
    line[index * stride] = envelope[lowest].height + offset * offset;
  }
}

std::vector<double> squared_distances_to(Side side, const std::vector<Side>& sides, Extent size) {
  std::vector<double> distances(sides.size());
  std::ranges::transform(sides, distances.begin(), [&](Side each) { return each == side ? 0 : kFar; });
  for (int64_t row = 0; row < size.rows; ++row) spread_along(&distances[row * size.columns], size.columns, 1);
  for (int64_t column = 0; column < size.columns; ++column) spread_along(&distances[column], size.rows, size.columns);
  return distances;
}

}  // namespace

std::vector<float> boundary_distances(std::span<const int32_t> labels, Extent size, const TargetRows& rows) {
  const auto side_of = [&](int32_t label) {
    if (label < 0 || rows.empty() || rows[label].empty()) return Side::neither;
    return rows[label][0] > 0.5 ? Side::object : Side::background;
  };
  std::vector<float> distances(labels.size());
  std::vector<Side> sides(size.area());
  for (size_t first = 0; first < labels.size(); first += sides.size()) {
    std::ranges::transform(labels.subspan(first, sides.size()), sides.begin(), side_of);
    const std::vector<double> to_object = squared_distances_to(Side::object, sides, size);
    const std::vector<double> to_background = squared_distances_to(Side::background, sides, size);
    if (to_object[0] == kFar || to_background[0] == kFar) continue;
    for (size_t pixel = 0; pixel < sides.size(); ++pixel) {
      if (sides[pixel] == Side::neither) continue;
      distances[first + pixel] = static_cast<float>(sides[pixel] == Side::object ? 1 - std::sqrt(to_background[pixel])
                                                                                 : std::sqrt(to_object[pixel]));
    }
  }
  return distances;
}

}  // namespace delta::ml
