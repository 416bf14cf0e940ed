// The units of labels that hold a number for each pixel, such as canopy height, and the colours that show them.
#pragma once

#include <string>

#include "config/value.h"
#include "imagery/rasters/classes.h"

namespace delta::ml {

// The figures are those of the labelled pixels, in the labels' units.
struct Units {
  std::string name;
  double mean = 0;
  double deviation = 1;
  double minimum = 0;
  double maximum = 0;

  // A network is trained towards standardised values, so that one recipe suits any unit.
  float standardised(float value) const { return static_cast<float>((value - mean) / deviation); }
  float in_units(float standardised) const { return static_cast<float>(mean + deviation * standardised); }

  bool operator==(const Units&) const = default;
};

// "height, from 0 to 41.5, with mean 12.1 and deviation 7.33"
std::string describe(const Units& units);
config::Value fields_of(const Units& units);

// Pictures show `low` and less as dark purple, and `high` and more as yellow.
struct ColorRamp {
  explicit ColorRamp(const Units& units);
  imagery::Color color_of(double value) const;

  double low;
  double high;
};

}  // namespace delta::ml
