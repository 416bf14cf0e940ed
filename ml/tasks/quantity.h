// A number for each pixel, such as canopy height, that labels hold in place of classes.
#pragma once

#include <string>

#include "imagery/rasters/classes.h"

namespace delta::ml {

// The figures are those of the labelled pixels, in the labels' units.
struct Quantity {
  std::string name;
  double mean = 0;
  double deviation = 1;
  double minimum = 0;
  double maximum = 0;

  // A network is trained towards standardised values, so that one recipe suits any unit.
  float standardised(float value) const { return static_cast<float>((value - mean) / deviation); }
  float in_units(float standardised) const { return static_cast<float>(mean + deviation * standardised); }

  bool operator==(const Quantity&) const = default;
};

// "height, from 0 to 41.5, with mean 12.1 and deviation 7.33"
std::string describe(const Quantity& quantity);

// Pictures show `low` and less as dark purple, and `high` and more as yellow.
struct ColorRamp {
  explicit ColorRamp(const Quantity& quantity);
  imagery::Color color_of(double value) const;

  double low;
  double high;
};

}  // namespace delta::ml
