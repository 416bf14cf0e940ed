// The random changes that a training tile undergoes, as a pure function of seed, step and sample.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ml/data/inputs.h"

namespace delta::ml {

struct Augmentations {
  // Probabilities, 0 for never.
  double flip_left_right = 0;
  double flip_up_down = 0;
  double quarter_turn = 0;  // of turning by one, two or three quarters; oblong tiles turn only by two
  double rotate = 0;
  double translate = 0;
  double brightness = 0;
  double warp = 0;
  double color = 0;

  double max_angle = 5;  // in degrees
  int64_t max_pixels = 7;
  double min_brightness = 0.5;
  double max_brightness = 1.5;
  double max_warp_angle = 45;
  double max_zoom = 1.3;
  double color_strength = 0.2;  // in standard deviations of a band

  bool operator==(const Augmentations&) const = default;
};

// "flips", "quarter turns" and so on, for those that can happen.
std::vector<std::string> names_of(const Augmentations& augmentations);

// One of the eight symmetries of a square. Rows and columns are swapped first.
struct Orientation {
  bool transposed = false;
  bool flipped_left_right = false;
  bool flipped_up_down = false;

  bool operator==(const Orientation&) const = default;
};

// Follows the orientation: a turn and a zoom about the tile's centre, then a shift.
struct Distortion {
  double angle = 0;  // in degrees, anticlockwise
  int64_t down = 0;
  int64_t right = 0;
  double brightness = 1;
  double zoom = 1;
  int64_t margin = 0;  // pixels to read around the tile, so that a warp finds ground for its corners
  double color_strength = 0;

  bool moves_pixels() const { return angle != 0 || zoom != 1 || down != 0 || right != 0; }
  bool operator==(const Distortion&) const = default;
};

struct SampleKey {
  uint64_t seed = 0;
  int64_t step = 0;
  int index = 0;  // in the batch
};

Orientation draw_orientation(const Augmentations& augmentations, imagery::Size tile, SampleKey key);
Distortion draw_distortion(const Augmentations& augmentations, imagery::Size tile, SampleKey key);

// Changes the contrast and level of all bands together, and of each by a third as much. Invalid pixels stay.
void vary_color(std::span<float> values, std::span<const uint8_t> valid, std::span<const BandSpread> bands,
                double strength, SampleKey key);

// Square patches of a sample that an autoencoder is not shown.
struct Masking {
  double share = 0;
  int64_t patch_size = 16;
};

void mask_patches(float* image, imagery::Size size, std::span<const BandSpread> bands, Masking masking, SampleKey key);

// Both write the central `output` pixels of the tile as it looks once changed. Images are interpolated, and get the
// pixel `outside` where the tile has none. Labels are those of the nearest pixel, or kNoClass.
void augment_image(std::span<const float> tile, imagery::Size size, std::span<const float> outside,
                   Orientation orientation, const Distortion& distortion, imagery::Size output, float* target);
void augment_labels(std::span<const int32_t> tile, imagery::Size size, Orientation orientation,
                    const Distortion& distortion, imagery::Size output, int32_t* target);
// The same for one target for each pixel, which is 0 where the labels become kNoClass.
void augment_values(std::span<const float> tile, imagery::Size size, Orientation orientation,
                    const Distortion& distortion, imagery::Size output, float* target);

}  // namespace delta::ml
