// One step of training (forward, loss, backward and update) as a single program.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "delta/engine.h"
#include "ml/losses/loss.h"
#include "ml/networks/network_graph.h"
#include "ml/optimizers/optimizer.h"

namespace delta::ml {

// All that a step depends on, but for the size of its batch.
struct StepRecipe {
  Network network;
  Loss loss;
  Optimizer optimizer;
  std::vector<double> class_weights;
};

Graph training_graph(const StepRecipe& recipe, const Shape& images);

class TrainingStep {
 public:
  // Compiles the program, and allocates nothing large. Keeps a reference to `engine`.
  TrainingStep(Engine& engine, const StepRecipe& recipe, const Shape& images, uint64_t seed);

  const Program& program() const { return machine_->program(); }
  // Weights, optimizer state and intermediate values.
  int64_t memory_bytes() const;
  int64_t input_bytes() const;

  // Puts fresh weights and optimizer state in the engine's store.
  void initialise();

  // Steps count from 0. Gives the loss before the update. `describe_samples` is for the debugger.
  double run(std::span<const float> images, std::span<const int32_t> labels, int64_t step, double rate,
             const std::function<std::string()>& describe_samples = {});

  Weights weights() const { return fetch_weights(declarations_, engine_.parameters()); }

 private:
  Engine& engine_;
  Shape images_;
  Shape labels_;
  uint64_t seed_;
  std::vector<WeightDeclaration> declarations_;
  std::vector<std::pair<std::string, TensorType>> parameters_;
  std::shared_ptr<TapeMachine> machine_;
};

// The largest batch, up to `wanted`, with which training fits in `memory` bytes. It is 0 if one tile does not.
int64_t largest_batch(Engine& engine, const StepRecipe& recipe, const Shape& wanted, int64_t memory);

// Refuses a batch that cannot fit in the machine's memory, and names the largest that can.
void check_batch_fits(Engine& engine, const StepRecipe& recipe, const Shape& images);

}  // namespace delta::ml
