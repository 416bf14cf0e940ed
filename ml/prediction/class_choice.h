// Reads a network's outputs: the class that they give each pixel, how sure they are of it, and what each is called.
#pragma once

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

// One for each channel.
std::vector<std::string> output_names(const Model& model, int64_t channels);

// For outputs that were trained towards targets: the classes with the lowest and the highest.
std::pair<size_t, size_t> ends_of_scale(const std::vector<std::vector<double>>& targets);

// Whether its outputs are the probabilities of classes, one for each but the background, or one score between two
// targets.
bool has_confidence(const Model& model);
// For each pixel, the probability of the class that the network gives it; NaN where it gives none.
void find_confidences(const Model& model, const MapPiece& piece, std::vector<float>& confidences);

}  // namespace delta::ml
