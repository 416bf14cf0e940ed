// Reads a network's outputs: the class that they give each pixel, how sure they are of it, and what each is called.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ml/model/model.h"
#include "ml/prediction/tile_input.h"

namespace delta::ml {

// Fills `piece` from the outputs for `input`, which are empty if it has no valid pixel. A pixel gets a class if it is
// valid and in the area of interest. Refuses NaN at such a pixel, in the name of `scene`.
void choose_classes(const imagery::Scene& scene, const OutputDescription& description, const TileInput& input,
                    std::span<const float> outputs, bool keeps_probabilities, MapPiece& piece);

// For outputs that were trained towards targets.
int32_t nearest_target(const OutputDescription& description, std::span<const float> outputs);

// One for each channel.
std::vector<std::string> output_names(const Model& model, int64_t channels);

// For outputs that were trained towards targets: the classes with the lowest and the highest.
std::pair<size_t, size_t> ends_of_scale(const std::vector<std::vector<double>>& targets);

// Whether its outputs are the probabilities of classes, one for each but the background, or one score between two
// targets.
bool has_confidence(const Model& model);

// Reads the probability of any class from a pixel's outputs, for a model that has_confidence().
class ClassProbabilities {
 public:
  explicit ClassProbabilities(const Model& model);

  float operator()(std::span<const float> outputs, int32_t index) const {
    return readings_.empty() ? outputs[index] : from_targets(outputs, index);
  }

 private:
  // The probability is 0.5 + (output - middle) / range.
  struct Reading {
    std::optional<size_t> channel;  // unset for the highest output
    double middle = 0.5;
    double range = 1;
  };

  float from_targets(std::span<const float> outputs, int32_t index) const;

  std::vector<Reading> readings_;  // by class; empty if output i scores class i
};

// For each pixel, the probability of the class that it has been given; NaN where it has none.
void find_confidences(const Model& model, const MapPiece& piece, std::vector<float>& confidences);

}  // namespace delta::ml
