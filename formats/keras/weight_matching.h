// Finds which of a file's arrays is which of a network's weights.
#pragma once

#include <vector>

#include "formats/keras/keras_file.h"
#include "ml/networks/network.h"

namespace delta::ml::keras {

using Declarations = std::vector<WeightDeclaration>;

// Keras lists layers by their longest distance from the output, the farthest first, and then as a depth-first walk from
// the output meets them. `inputs` has each layer's inputs, which are earlier layers. Those that do not lead to the last
// layer come at the end.
std::vector<size_t> layer_order(const std::vector<std::vector<size_t>>& inputs);
std::vector<size_t> layer_order(const Network& network);

// `declarations` are those of the group's layers, in Keras's order. They are matched by name if the group has all their
// names, since Keras's order within a nested model, the trainable weights first, changes when a layer is frozen.
Weights match_group(const Group& group, Declarations declarations);

// Gives each group that has weights to the network's next layer or nested model that needs some.
Weights match_in_order(const std::vector<Group>& groups, const Network& network, const Declarations& declarations);

// "encoder/conv2d" for "encoder/conv2d/kernel".
std::string layer_of(const std::string& weight);

}  // namespace delta::ml::keras
