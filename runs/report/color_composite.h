// Shows three of a network's bands as red, green and blue.
#pragma once

#include <array>
#include <span>
#include <string>

#include "imagery/rasters/classes.h"
#include "ml/data/inputs.h"

namespace delta::ml {

// Indices into the network's input, for red, green and blue.
using ShownBands = std::array<int, 3>;

// `choice` is three bands, or one for grey, by name or by their number in the file, as in "4,3,2". If it is empty: the
// bands named red, green and blue, or else the first three.
ShownBands choose_shown_bands(const InputDescription& inputs, const std::string& choice);

// Stretches each band from its 2nd to its 98th percentile. One composite serves several images, so that they can be
// compared.
class ColorComposite {
 public:
  // `images` are pixel-interleaved. Values that are not finite do not count.
  ColorComposite(std::span<const float> images, int64_t band_count, const ShownBands& bands);

  imagery::Color color_of(const float* pixel) const;

 private:
  struct Stretch {
    int band = 0;
    double low = 0;
    double high = 0;
  };

  std::array<Stretch, 3> stretches_;
};

}  // namespace delta::ml
