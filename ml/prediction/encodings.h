// What a model's outputs are called, and how sure they say that it is.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ml/model/model.h"
#include "ml/prediction/map_piece.h"

namespace delta::ml {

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
