// One step of training (forward, loss, backward and update) as a single program, which each member of a team runs on
// its share of the batch.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "delta/engine.h"
#include "ml/training/recipe.h"

namespace delta::ml {

// The samples are those of the engine's members, in their order.
struct StepInputs {
  std::span<const float> images;
  TruthArrays truth;
  int64_t step = 0;  // from 0
  double rate = 0;
  int64_t optimizer_started_at = 0;
  double kl_weight = 1;
  // Optional: the next step's, which a GPU can fetch meanwhile.
  std::span<const float> next_images;
  TruthArrays next_truth;
};

void warn_of_idle_members(const Engine& engine, int64_t batch);

struct Batch;
// `next` may be null. A variational layer's penalty only counts after the first epoch.
StepInputs inputs_of(const Batch& batch, const Batch* next, double rate, int64_t optimizer_started_at,
                     int64_t steps_per_epoch);

Graph training_graph(const StepRecipe& recipe, const Shape& images, DType precision);

class TrainingStep {
 public:
  // Compiles the program, and allocates nothing large. Keeps a reference to `engine`. `images` is the whole batch.
  TrainingStep(Engine& engine, const StepRecipe& recipe, const Shape& images, uint64_t seed);

  const Program& program() const { return members_[0].machine->program(); }
  // Weights, optimizer state and intermediate values: those on the host, and those on a GPU.
  int64_t memory_bytes() const;
  int64_t device_memory_bytes() const;
  int64_t input_bytes() const;

  // Puts the first weights and fresh optimizer state in the engine's store.
  void initialise();
  // Compiles the program again, as other weights may be trainable. False if the optimizer's state does not fit, and so
  // starts afresh.
  bool restore(const StepRecipe& recipe, const Weights& weights, const Weights& optimizer_state);

  // Gives the loss before the update, and adds the metrics to `tallies`. `describe_samples` is for the debugger.
  double run(const StepInputs& inputs, const std::function<std::string()>& describe_samples = {},
             std::vector<Tally>* tallies = nullptr);

  Weights weights() const { return fetch_weights(declarations_, engine_.parameters()); }
  // All that a step stores besides the weights.
  Weights optimizer_state() const { return fetch_weights(optimizer_slots(), engine_.parameters()); }
  void set_weights(const Weights& weights);
  // Changes whenever anything but a step changes the store.
  int64_t revision() const { return revision_; }

 private:
  struct Member {
    BatchShare share;
    Shape images;
    Shape outputs;
    std::shared_ptr<TapeMachine> machine;
    // The sample of one that has none.
    std::vector<float> blank;
    std::vector<int32_t> unlabelled;
  };
  struct Samples {
    std::span<const float> images;
    TruthArrays truth;
  };

  // Until the weights are given, only the first member has a program. Its share is the largest.
  void compile_next_member();
  Samples samples_of(const Member& member, const Samples& all) const;
  void bind(const Member& member, const StepInputs& inputs);
  std::vector<WeightDeclaration> optimizer_slots() const;
  void start_from(const Weights& weights);

  Engine& engine_;
  StepRecipe recipe_;
  Shape images_;
  uint64_t seed_;
  int64_t revision_ = 0;
  std::vector<WeightDeclaration> declarations_;
  std::vector<std::pair<std::string, TensorType>> parameters_;
  std::vector<Member> members_;
};

}  // namespace delta::ml
