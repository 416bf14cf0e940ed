// One step of training (forward, loss, backward and update) as a single program.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "delta/engine.h"
#include "ml/training/recipe.h"

namespace delta::ml {

struct StepInputs {
  std::span<const float> images;
  TruthArrays truth;
  int64_t step = 0;  // from 0
  double rate = 0;
  int64_t optimizer_started_at = 0;
  double kl_weight = 1;
};

Graph training_graph(const StepRecipe& recipe, const Shape& images, DType precision);

class TrainingStep {
 public:
  // Compiles the program, and allocates nothing large. Keeps a reference to `engine`.
  TrainingStep(Engine& engine, const StepRecipe& recipe, const Shape& images, uint64_t seed);

  const Program& program() const { return machine_->program(); }
  // Weights, optimizer state and intermediate values: those on the host, and those on a GPU.
  int64_t memory_bytes() const;
  int64_t device_memory_bytes() const;
  int64_t input_bytes() const;

  // Puts the first weights and fresh optimizer state in the engine's store.
  void initialise();
  // Compiles the program again, for other trainable weights. The weights stay.
  void restart_optimizer(const StepRecipe& recipe);
  // The same with these weights and optimizer values. False if those do not fit, and so start afresh.
  bool restore(const StepRecipe& recipe, const Weights& weights, const Weights& optimizer_state);

  // Gives the loss before the update, and adds the metrics to `tallies`. `describe_samples` is for the debugger.
  double run(const StepInputs& inputs, const std::function<std::string()>& describe_samples = {},
             std::vector<Tally>* tallies = nullptr);

  Weights weights() const { return fetch_weights(declarations_, engine_.parameters()); }
  // All that a step stores besides the weights.
  Weights optimizer_state() const { return fetch_weights(optimizer_slots(), engine_.parameters()); }
  void set_weights(const Weights& weights) { store_weights(weights, engine_.parameters()); }

 private:
  void compile();
  std::vector<WeightDeclaration> optimizer_slots() const;
  void start_from(const Weights& weights);

  Engine& engine_;
  StepRecipe recipe_;
  Shape images_;
  Shape outputs_;
  uint64_t seed_;
  std::vector<WeightDeclaration> declarations_;
  std::vector<std::pair<std::string, TensorType>> parameters_;
  std::shared_ptr<TapeMachine> machine_;
};

// The largest batch, up to `wanted`, with which training fits in `memory` bytes. It is 0 if one tile does not.
int64_t largest_batch(Engine& engine, const StepRecipe& recipe, const Shape& wanted, int64_t memory);

// Refuses a batch that cannot fit in the machine's memory, and names the largest that can.
void check_batch_fits(Engine& engine, const StepRecipe& recipe, const Shape& images);

// What is free, less what a run will need beside its steps.
int64_t memory_for_steps();

}  // namespace delta::ml
