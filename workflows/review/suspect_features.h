// Judges each feature of vector labels as a whole, by the mean opinion of its pixels and by its look-alikes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "workflows/review/look_alikes.h"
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
    FeatureLook look;
    std::vector<double> votes;  // of its look-alikes, by class; empty if they were not asked

    double mean(size_t channel) const { return sums[channel] / static_cast<double>(pixels); }
  };
  using Disputes = std::map<int64_t, Suspect>;

  void ask_look_alikes();
  bool can_vote(size_t label) const { return class_features_[label] > kLookAlikes; }
  std::vector<double> opinion_of(const Tally& tally) const;
  std::string reason_for(const Tally& tally, size_t suggested) const;
  Disputes dispute_classes() const;
  Disputes dispute_values() const;
  void fetch_features(Disputes& disputes) const;

  const Dataset& data_;
  std::map<int64_t, Tally> tallies_;  // by the features' numbers
  std::vector<int64_t> class_features_;
};

}  // namespace delta::ml
