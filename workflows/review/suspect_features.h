// Judges each feature of vector labels as a whole, by the mean opinion of its pixels.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "workflows/review/suspects.h"

namespace delta::ml {

class FeatureJudge {
 public:
  // Keeps the reference.
  explicit FeatureJudge(const Dataset& data) : data_(data), class_features_(data.class_pixels.size()) {}

  // Masks have no features, and are passed over.
  void add(const Opinions& opinions);
  void conclude(Suspects& suspects);
  // Whether the class has only one feature, so that there is no other to judge it by.
  bool is_alone(size_t label) const { return class_features_[label] == 1; }

 private:
  struct Tally {
    size_t scene = 0;  // the first that it labels
    int32_t label = 0;
    float target = 0;    // without classes
    int64_t pixels = 0;  // that have an opinion
    std::vector<double> sums;

    double mean(size_t channel) const { return sums[channel] / static_cast<double>(pixels); }
  };
  using Disputes = std::map<int64_t, Suspect>;

  Disputes dispute_classes() const;
  Disputes dispute_values() const;
  void fetch_features(Disputes& disputes) const;

  const Dataset& data_;
  std::map<int64_t, Tally> tallies_;  // by the features' numbers
  std::vector<int64_t> class_features_;
};

}  // namespace delta::ml
