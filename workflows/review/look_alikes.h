// A second opinion on features: the classes of the other features that look most like each.
//
// A quick network judges pixel by pixel, and errs on features that are plain to see as a whole. The two err on
// different features, so their mean finds more wrong labels than either.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "imagery/scenes/scene.h"

namespace delta::ml {

// So many features vote on each, and a class with fewer could not win its own.
inline constexpr int64_t kLookAlikes = 20;

// The colour and the texture of a feature, summed over its pixels.
class FeatureLook {
 public:
  // `fed` is preprocessed, and the pixel is valid.
  void add(const imagery::Pixels& fed, int64_t pixel);
  // Each band's mean and deviation, and the contrast at two distances. There must be a pixel.
  std::vector<double> traits() const;

 private:
  int64_t pixels_ = 0;
  std::vector<double> sums_;  // in the order of traits()
};

// For each feature, the share of each class among the others that are most like it. All have equally many traits.
std::vector<std::vector<double>> vote_by_look(std::span<const std::vector<double>> traits,
                                              std::span<const int32_t> labels, size_t classes);

}  // namespace delta::ml
