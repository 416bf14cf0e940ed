// Optimizers with Keras's arguments and defaults, as nodes at the end of a training step's graph.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "delta/graph/graph.h"
#include "ml/optimizers/schedule.h"

namespace delta::ml {

// Scalar inputs of the program.
inline constexpr const char* kRateInput = "learning_rate";
inline constexpr const char* kStepInput = "step";  // 1 for the first

struct OptimizerKind;

struct Optimizer {
  const OptimizerKind* kind;
  config::Config arguments;
  Schedule schedule;
};

// Reads the value of train.optimizer.
Optimizer read_optimizer(const config::Value& value);

// Every optimizer, with its arguments.
std::vector<config::NamedSchema> optimizer_schemas();

// "AdamW at 0.003 with warm-up and cosine decay"
std::string describe(const Optimizer& optimizer);

// Moves each weight along its gradient. The optimizer's own state is in further parameters, which start as zeros.
// `skipped` is the number of earlier steps that made no update, if there can be any.
void add_updates(Graph& graph, const Optimizer& optimizer, const std::vector<Value>& weights,
                 const std::vector<Value>& gradients, std::optional<Value> skipped = {});

}  // namespace delta::ml
