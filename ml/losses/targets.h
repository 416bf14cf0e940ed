// What a loss trains a network's outputs towards, class by class.
#pragma once

#include <span>

#include "imagery/rasters/classes.h"
#include "ml/losses/loss.h"

namespace delta::ml {

// The class with this name, or else this value.
size_t class_named(const config::Value& word, const imagery::ClassTable& classes);

// The loss's mapping, or 0 and 1 for two classes with one output. It is empty if each class has its own output, and
// unset if the outputs fit the classes in none of these ways.
std::optional<TargetRows> target_rows(const Loss& loss, const imagery::ClassTable& classes, int64_t outputs);

// What the user should be told of the mapping, if anything.
std::optional<std::string> mapping_note(const Loss& loss, const imagery::ClassTable& classes);

// Refuses a loss that has no meaning for so many outputs.
void check_loss_suits(const Loss& loss, int64_t outputs);

bool needs_classes(const Loss& loss);

// Whether it depends only on output minus target, and so means the same for standardised values.
bool compares_by_difference(const Loss& loss);

// Whether it has a categorical cross-entropy, which needs several outputs.
bool chooses_between_outputs(const Loss& loss);

// Whether the loss reads logits as scores of classes that do not exclude each other.
bool takes_independent_logits(const Loss& loss);

// What the surface loss multiplies the output by: signed distances to the outline of the labelled objects.
// `labels` are tiles of `size`, and objects are the classes whose target is above a half. Outside an object, the result
// is the distance to it in pixels; inside, one minus the distance to the background. Pixels that do not count are
// neither, and they get 0, as does a tile that lacks either side.
std::vector<float> boundary_distances(std::span<const int32_t> labels, Extent size, const TargetRows& rows);

}  // namespace delta::ml
