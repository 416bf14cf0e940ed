#include "ml/data/augmentation.h"

#include <array>
#include <cmath>
#include <cstring>
#include <numbers>

#include "delta/tensor/random.h"
#include "imagery/rasters/classes.h"

namespace delta::ml {
namespace {

using imagery::Size;

RandomStream stream_for(SampleKey key, std::string_view purpose) {
  return {key.seed, static_cast<uint64_t>(key.step), static_cast<uint64_t>(key.index), purpose};
}

double radians(double degrees) { return degrees * std::numbers::pi / 180; }

// Finds the pixels of an oriented tile in the tile as it was read.
struct OrientedTile {
  OrientedTile(Size tile, Orientation orientation)
      : size(tile), down(orientation.transposed ? 1 : tile.columns), across(orientation.transposed ? tile.columns : 1) {
    if (orientation.flipped_up_down) {
      origin += (size.rows - 1) * down;
      down = -down;
    }
    if (orientation.flipped_left_right) {
      origin += (size.columns - 1) * across;
      across = -across;
    }
  }

  int64_t index_of(int64_t row, int64_t column) const { return origin + row * down + column * across; }

  Size size;
  int64_t down;
  int64_t across;
  int64_t origin = 0;
};

// A copy whose length is known to the compiler is a single move, where one of any length would be a call.
template <class Value>
void copy_pixel(const Value* from, int64_t channels, Value* to) {
  constexpr int64_t kLanes = 4;
  int64_t channel = 0;
  for (; channel + kLanes <= channels; channel += kLanes)
    std::memcpy(to + channel, from + channel, kLanes * sizeof(Value));
  if ((channels & 2) != 0) std::memcpy(to + channel, from + channel, 2 * sizeof(Value));
  if ((channels & 1) != 0) to[channels - 1] = from[channels - 1];
}

template <class Value>
void copy_centre(const Value* values, const OrientedTile& tile, int64_t channels, Size output, Value* target) {
  // A transposed row takes a pixel from each of many cache lines, whose other pixels the next rows need.
  constexpr int64_t kTransposedColumns = 8;
  const int64_t breadth = std::abs(tile.across) == 1 ? output.columns : kTransposedColumns;
  const int64_t top = (tile.size.rows - output.rows) / 2;
  const int64_t left = (tile.size.columns - output.columns) / 2;
  const int64_t across = tile.across * channels;
  for (int64_t first = 0; first < output.columns; first += breadth) {
    const int64_t columns = std::min(breadth, output.columns - first);
    for (int64_t row = 0; row < output.rows; ++row) {
      const Value* from = values + tile.index_of(top + row, left + first) * channels;
      Value* to = target + (row * output.columns + first) * channels;
      if (tile.across == 1) {
        std::copy_n(from, columns * channels, to);
      } else {
        for (int64_t at = 0; at < columns; ++at) copy_pixel(from + at * across, channels, to + at * channels);
      }
    }
  }
}

// Calls `visit(output pixel, row, column)` with the place that each output pixel comes from, if that is in the tile.
template <class Visit>
void for_each_source(Size size, const Distortion& distortion, Size output, Visit visit) {
  const double sine = std::sin(radians(distortion.angle)) / distortion.zoom;
  const double cosine = std::cos(radians(distortion.angle)) / distortion.zoom;
  const double middle_row = static_cast<double>(size.rows - 1) / 2;
  const double middle_column = static_cast<double>(size.columns - 1) / 2;
  const int64_t top = (size.rows - output.rows) / 2 - distortion.down;
  const int64_t left = (size.columns - output.columns) / 2 - distortion.right;
  for (int64_t row = 0; row < output.rows; ++row) {
    for (int64_t column = 0; column < output.columns; ++column) {
      const double y = static_cast<double>(top + row) - middle_row;
      const double x = static_cast<double>(left + column) - middle_column;
      const double from_y = y * cosine + x * sine;
      const double from_x = x * cosine - y * sine;
      if (std::abs(from_y) >= middle_row + 0.5 || std::abs(from_x) >= middle_column + 0.5) continue;
      visit(row * output.columns + column, std::clamp(from_y + middle_row, 0.0, 2 * middle_row),
            std::clamp(from_x + middle_column, 0.0, 2 * middle_column));
    }
  }
}

template <class Value>
void copy_nearest(std::span<const Value> tile, Size size, Orientation orientation, const Distortion& distortion,
                  Size output, Value outside, Value* target) {
  const OrientedTile oriented(size, orientation);
  if (!distortion.moves_pixels()) return copy_centre(tile.data(), oriented, 1, output, target);
  std::fill_n(target, output.area(), outside);
  for_each_source(size, distortion, output, [&](int64_t pixel, double row, double column) {
    // Half of twice the place, rounded up: as std::lround for places that are not negative, without its call.
    const auto nearest = [](double place) { return (static_cast<int64_t>(2 * place) + 1) / 2; };
    target[pixel] = tile[oriented.index_of(nearest(row), nearest(column))];
  });
}

int64_t margin_for(Size tile, double angle, double zoom) {
  const double sine = std::abs(std::sin(radians(angle))) / zoom;
  const double cosine = std::abs(std::cos(radians(angle))) / zoom;
  const auto rows = static_cast<double>(tile.rows);
  const auto columns = static_cast<double>(tile.columns);
  const double excess = std::max(rows * cosine + columns * sine - rows, columns * cosine + rows * sine - columns);
  return static_cast<int64_t>(std::ceil(std::max(excess, 0.0) / 2));
}

}  // namespace

std::vector<std::string> names_of(const Augmentations& augmentations) {
  std::vector<std::string> names;
  if (augmentations.flip_left_right > 0 || augmentations.flip_up_down > 0) names.emplace_back("flips");
  if (augmentations.quarter_turn > 0) names.emplace_back("quarter turns");
  if (augmentations.rotate > 0) names.emplace_back("rotation");
  if (augmentations.translate > 0) names.emplace_back("shifts");
  if (augmentations.brightness > 0) names.emplace_back("brightness");
  if (augmentations.warp > 0) names.emplace_back("warps");
  if (augmentations.color > 0) names.emplace_back("colour");
  return names;
}

Orientation draw_orientation(const Augmentations& augmentations, Size tile, SampleKey key) {
  RandomStream turn = stream_for(key, "turn");
  int64_t quarters = 0;
  if (turn.uniform() < augmentations.quarter_turn) {
    quarters = 1 + turn.below(3);
    if (tile.rows != tile.columns) quarters = 2;
  }
  RandomStream flip = stream_for(key, "flip");
  const bool left_right = flip.uniform() < augmentations.flip_left_right;
  const bool up_down = flip.uniform() < augmentations.flip_up_down;
  // A quarter turn clockwise is a transposition and a left-right flip, and a half turn is both flips.
  return {.transposed = quarters % 2 == 1,
          .flipped_left_right = left_right != (quarters == 1 || quarters == 2),
          .flipped_up_down = up_down != (quarters >= 2)};
}

Distortion draw_distortion(const Augmentations& augmentations, Size tile, SampleKey key) {
  Distortion distortion;
  if (RandomStream random = stream_for(key, "rotate"); random.uniform() < augmentations.rotate) {
    distortion.angle = random.uniform(-augmentations.max_angle, augmentations.max_angle);
  }
  if (RandomStream random = stream_for(key, "translate"); random.uniform() < augmentations.translate) {
    distortion.down = random.below(2 * augmentations.max_pixels + 1) - augmentations.max_pixels;
    distortion.right = random.below(2 * augmentations.max_pixels + 1) - augmentations.max_pixels;
  }
  if (RandomStream random = stream_for(key, "brightness"); random.uniform() < augmentations.brightness) {
    distortion.brightness = random.uniform(augmentations.min_brightness, augmentations.max_brightness);
  }
  if (RandomStream random = stream_for(key, "warp"); random.uniform() < augmentations.warp) {
    distortion.angle += random.uniform(-augmentations.max_warp_angle, augmentations.max_warp_angle);
    distortion.zoom = std::pow(augmentations.max_zoom, random.uniform(-1, 1));
    distortion.margin = margin_for(tile, distortion.angle, distortion.zoom);
  }
  if (stream_for(key, "color").uniform() < augmentations.color)
    distortion.color_strength = augmentations.color_strength;
  return distortion;
}

void vary_color(std::span<float> values, std::span<const uint8_t> valid, std::span<const BandSpread> bands,
                double strength, SampleKey key) {
  if (strength == 0) return;
  RandomStream random = stream_for(key, "colors");
  const double shared_contrast = random.uniform(-strength, strength);
  const double shared_level = random.uniform(-strength, strength);
  for (size_t band = 0; band < bands.size(); ++band) {
    const auto gain = static_cast<float>(std::exp(shared_contrast + random.uniform(-strength, strength) / 3));
    const auto level = static_cast<float>(shared_level + random.uniform(-strength, strength) / 3);
    const float offset = (1 - gain) * bands[band].mean + level * bands[band].deviation;
    for (size_t pixel = 0; pixel < valid.size(); ++pixel) {
      float& value = values[pixel * bands.size() + band];
      if (valid[pixel] != 0) value = value * gain + offset;
    }
  }
}

void mask_patches(float* image, Size size, std::span<const BandSpread> bands, Masking masking, SampleKey key) {
  if (masking.share == 0) return;
  RandomStream random = stream_for(key, "mask");
  for (const imagery::Window& patch : cut_into_windows(whole(size), {masking.patch_size, masking.patch_size})) {
    if (random.uniform() >= masking.share) continue;
    for (int64_t row = patch.row; row < patch.end_row(); ++row) {
      float* value = image + (row * size.columns + patch.column) * std::ssize(bands);
      for (int64_t column = 0; column < patch.columns; ++column) {
        for (const BandSpread& band : bands) *value++ = band.mean;
      }
    }
  }
}

void augment_image(std::span<const float> tile, Size size, std::span<const float> outside, Orientation orientation,
                   const Distortion& distortion, Size output, float* target) {
  const OrientedTile oriented(size, orientation);
  const int64_t bands = std::ssize(outside);
  if (!distortion.moves_pixels()) return copy_centre(tile.data(), oriented, bands, output, target);
  for (int64_t pixel = 0; pixel < output.area(); ++pixel) copy_pixel(outside.data(), bands, target + pixel * bands);
  for_each_source(size, distortion, output, [&](int64_t pixel, double row, double column) {
    const auto top = static_cast<int64_t>(row);
    const auto left = static_cast<int64_t>(column);
    const int64_t bottom = std::min(top + 1, size.rows - 1);
    const int64_t right = std::min(left + 1, size.columns - 1);
    const auto downward = static_cast<float>(row - static_cast<double>(top));
    const auto rightward = static_cast<float>(column - static_cast<double>(left));
    const auto at = [&](int64_t line, int64_t place) { return &tile[oriented.index_of(line, place) * bands]; };
    const std::array corners{at(top, left), at(top, right), at(bottom, left), at(bottom, right)};
    float* __restrict mixed = target + pixel * bands;
    for (int64_t band = 0; band < bands; ++band) {
      const float upper = corners[0][band] + rightward * (corners[1][band] - corners[0][band]);
      const float lower = corners[2][band] + rightward * (corners[3][band] - corners[2][band]);
      mixed[band] = upper + downward * (lower - upper);
    }
  });
}

void augment_labels(std::span<const int32_t> tile, Size size, Orientation orientation, const Distortion& distortion,
                    Size output, int32_t* target) {
  copy_nearest(tile, size, orientation, distortion, output, imagery::kNoClass, target);
}

void augment_values(std::span<const float> tile, Size size, Orientation orientation, const Distortion& distortion,
                    Size output, float* target) {
  copy_nearest(tile, size, orientation, distortion, output, 0.0F, target);
}

}  // namespace delta::ml
