// Sums the values of labels that hold a quantity, and finds fill that was not declared as nodata.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <span>
#include <string>

#include "imagery/labels/labels.h"
#include "ml/tasks/units.h"

namespace delta::ml {

class QuantityCensus {
 public:
  // As LabelCensus::add().
  void add(std::span<imagery::LabelCode> codes, std::span<uint8_t> counted, const imagery::Labels& labels);

  int64_t pixels() const { return pixels_; }
  Units quantity(std::string name) const;
  // Throws if a usual fill value, such as -9999, lies far from all other values.
  void check_for_fill() const;

 private:
  struct Range {
    double low = std::numeric_limits<double>::infinity();
    double high = -std::numeric_limits<double>::infinity();

    void add(double value);
  };

  int64_t pixels_ = 0;
  // Sums are of the distance from the first value, so that a large mean does not swamp a small variance.
  double origin_ = 0;
  double sum_ = 0;
  double sum_of_squares_ = 0;
  Range all_;
  Range without_fill_;
  std::map<float, std::filesystem::path> fills_;  // each with the first file that holds it
};

}  // namespace delta::ml
