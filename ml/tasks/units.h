// The units of labels that hold a number for each pixel, such as canopy height, and the colours that show them.
#pragma once

#include <cmath>
#include <cstdint>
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

// Finds the units of some values.
class UnitsTally {
 public:
  void add(double value);
  int64_t count() const { return count_; }
  Units units(std::string name) const;

 private:
  int64_t count_ = 0;
  // Sums are of the distance from the first value, so that a large mean does not swamp a small variance.
  double origin_ = 0;
  double sum_ = 0;
  double sum_of_squares_ = 0;
  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
};

// Pictures show `low` and less as dark purple, and `high` and more as yellow.
struct ColorRamp {
  explicit ColorRamp(const Units& units);
  imagery::Color color_of(double value) const;

  double low;
  double high;
};

}  // namespace delta::ml
