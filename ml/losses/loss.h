// Losses over labelled pixels, alone or as a weighted sum. Unlabelled pixels count in none of them.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "delta/graph/graph.h"

namespace delta::ml {

struct LossKind;

struct LossTerm {
  const LossKind* kind;
  config::Config arguments;
};

using Loss = std::vector<LossTerm>;

// Reads the value of train.loss.
Loss read_loss(const config::Value& value);

// Every loss, with its arguments.
std::vector<config::NamedSchema> loss_schemas();

// "cross_entropy + 0.5 soft_dice"
std::string describe(const Loss& loss);

struct LossInputs {
  Value logits;
  Value labels;
  std::vector<double> class_weights;  // not all zero
};

// A scalar, which is 0 for a batch without labels.
Value add_loss(Graph& graph, const Loss& loss, const LossInputs& inputs);

}  // namespace delta::ml
