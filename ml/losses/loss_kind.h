// What a kind of loss declares, and what it is given to compare.
#pragma once

#include "delta/graph/ops/formula.h"
#include "ml/losses/loss.h"

namespace delta::ml {

// The images are zero at pixels that do not count.
struct Comparison {
  const Prediction& prediction;
  const Truth& truth;
  Formula predicted;
  Formula wanted;
  Formula weights;     // of each pixel's class, in one channel
  Formula own_pixels;  // how many count in this share of the batch
  Formula pixels;      // the same in the whole batch, and at least 1

  // `per_pixel` has one channel.
  Formula mean(Formula per_pixel) const { return (per_pixel * weights).total().over_team() / pixels; }
};

struct LossKind {
  // What the loss takes the outputs for.
  enum class Reading { values, exclusive_classes, independent_classes };

  std::string name;
  config::Schema arguments;
  Reading reading = Reading::values;
  Formula (*build)(const config::Config& arguments, const Comparison&) = nullptr;
  // A Mapped loss has no formula of its own, and is the sum of these. With none, it takes `losses`.
  std::vector<std::string> parts;
  bool by_difference = false;  // see compares_by_difference()
};

const std::vector<LossKind>& loss_kinds();

// One minus TensorFlow's multi-scale structural similarity, for values that span 4.
Formula multiscale_dissimilarity(const config::Config& arguments, const Comparison& comparison);

namespace loss_argument {

extern const config::Option<double> kWeight;
extern const config::Option<std::string> kName;
extern const config::Option<bool> kFromLogits;
extern const config::Option<config::Value> kMapping;
extern const config::Option<config::Value> kLosses;
extern const config::Option<std::vector<double>> kWeights;

}  // namespace loss_argument
}  // namespace delta::ml
