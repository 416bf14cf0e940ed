// Temperature scaling (Guo and others 2017): one divisor of the logits, fitted so that confidence matches accuracy.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ml/prediction/scoring.h"

namespace delta::ml {

struct Calibration {
  double temperature = 1;
  // The mean probability of the likeliest class.
  double confidence_before = 0;
  double confidence_after = 0;
};

// Sums the cross-entropy at a range of temperatures, so its memory does not depend on the pixels.
class TemperatureSearch {
 public:
  // Looks at a few hundred thousand of the labelled pixels at most.
  explicit TemperatureSearch(int64_t labelled_pixels);

  void add(const ScoredPiece& piece);
  void add_up(const WorkShare& share);

  // Unset if there were too few mistakes to learn how likely one is.
  std::optional<Calibration> result() const;

 private:
  void add_pixel(const float* probabilities, int64_t channels, int32_t label);

  int64_t spacing_;
  std::vector<float> logits_;
  std::vector<double> losses_;  // by temperature, as are the next
  std::vector<double> confidences_;
  double pixels_ = 0;
  double mistakes_ = 0;
};

// Whether its outputs are a softmax over classes, of values that one layer gives and later ones only move.
bool can_calibrate(const Model& model);

// Divides that layer's weights, so that every copy and export of the model is calibrated. No pixel changes its class.
void apply_temperature(Model& model, double temperature);

}  // namespace delta::ml
