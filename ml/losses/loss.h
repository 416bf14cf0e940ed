// Losses over labelled pixels, alone or as a weighted sum. Unlabelled pixels count in none of them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "delta/graph/graph.h"

namespace delta::ml {

// An input of programs with the surface loss: see boundary_distances().
inline constexpr const char* kDistancesInput = "boundary_distances";

struct LossKind;

struct LossTerm {
  const LossKind* kind;
  config::Config arguments;
  double weight = 1;
};

struct Loss {
  std::vector<LossTerm> terms;
  // As a Mapped loss gave it, for all terms; else null.
  config::Value mapping;
  config::Location location;
};

// Reads the value of train.loss.
Loss read_loss(const config::Value& value);

// Every loss, with its arguments.
std::vector<config::NamedSchema> loss_schemas();

// "cross_entropy + 0.5 soft_dice"
std::string describe(const Loss& loss);

// Whether the output of a network that ends in neither softmax nor sigmoid is logits to this loss.
bool takes_logits(const Loss& loss);

// By class, the values that the outputs should have. A class with an empty row is left out, like unlabelled pixels.
using TargetRows = std::vector<std::vector<double>>;

// All are (batch, rows, columns, channels). Cross-entropies use the logits where there are any, which is more exact.
struct Prediction {
  Value values;  // as classifying gives them
  std::optional<Value> softmax_logits;
  std::optional<Value> sigmoid_logits;
};

struct Truth {
  Value labels;
  std::vector<double> class_weights;  // not all zero
  TargetRows rows;                    // empty if each class has its own output
  // The targets of a task without classes, whose one label is that of the pixels that count.
  std::optional<Value> image;
};

// A scalar: the mean over the pixels that count of class weight times loss, and 0 if none does.
Value add_loss(Graph& graph, const Loss& loss, const Prediction& prediction, const Truth& truth);

}  // namespace delta::ml
