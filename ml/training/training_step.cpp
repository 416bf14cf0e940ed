#include "ml/training/training_step.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/machine.h"
#include "base/shared_work.h"
#include "base/wording.h"
#include "delta/graph/autodiff.h"
#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/arithmetic.h"
#include "delta/graph/ops/dropout.h"
#include "delta/graph/ops/sources.h"
#include "delta/graph/ops/update.h"
#include "ml/losses/targets.h"
#include "ml/optimizers/loss_scaling.h"

namespace delta::ml {
namespace {

constexpr const char* kLossOutput = "loss";

// Batches in use or read ahead.
constexpr int64_t kBatchesHeld = 4;
// The kept weights, and three checkpoints (the best, and two being written) of about four copies each.
constexpr int64_t kWeightCopies = 13;

struct Memory {
  int64_t host = 0;
  int64_t device = 0;

  bool fits(const Memory& room) const { return host <= room.host && device <= room.device; }
};

// Unset if even the shapes are beyond counting.
std::optional<Memory> memory_to_train(Engine& engine, const StepRecipe& recipe, const Shape& tiles, int64_t batch) {
  const int64_t weights = measure_network(recipe.network, tiles.channels(), tiles.extent()).parameters();
  try {
    const TrainingStep step(engine, recipe, Shape::image(batch, tiles.extent(), tiles.channels()), 0);
    return Memory{
        step.memory_bytes() + kBatchesHeld * step.input_bytes() + kWeightCopies * weights * int64_t{sizeof(float)},
        step.device_memory_bytes()};
  } catch (const Error&) {
    if (batch == 1) throw;
    return std::nullopt;
  }
}

// A tenth is left for what the libraries load, and for validation's filters.
int64_t device_room(const Engine& engine) { return engine.backends().back()->free_memory().value_or(0) / 10 * 9; }

Prediction prediction_of(Graph& graph, const NetworkValues& network, const StepRecipe& recipe) {
  if (network.ends_in_softmax) return {.values = network.output, .softmax_logits = network.logits};
  if (network.ends_in_sigmoid) return {.values = network.output, .sigmoid_logits = network.logits};
  if (!recipe.objective.takes_logits) return {network.output};
  if (graph.shape(network.output).channels() == 1 || takes_independent_logits(recipe.loss)) {
    return {.values = apply(graph, Function::sigmoid, network.output), .sigmoid_logits = network.output};
  }
  return {.values = softmax(graph, network.output), .softmax_logits = network.output};
}

NetworkValues add_training_step(Graph& graph, const StepRecipe& recipe, const Shape& images, DType precision) {
  NetworkValues network = add_network(graph, recipe.network, images, Mode::training);
  graph.begin_layer("loss");
  const Objective& objective = recipe.objective;
  const Prediction prediction = prediction_of(graph, network, recipe);
  const TruthValues truth = add_truth(graph, objective, graph.shape(network.output));
  Value loss =
      add_loss(graph, recipe.loss, prediction, {truth.labels, objective.class_weights, objective.rows, truth.image});
  if (network.penalty) loss = add(graph, loss, *network.penalty);
  add_metrics(graph, recipe.metrics, prediction, truth);
  graph.add_output(kLossOutput, loss);
  std::optional<ScaledGradients> scaled;
  if (precision == DType::f16) {
    scaled = scaled_gradients(graph, loss, network.trainable);
    add_updates(graph, recipe.optimizer, network.trainable, scaled->gradients, scaled->skipped_steps);
  } else {
    add_updates(graph, recipe.optimizer, network.trainable, gradients(graph, loss, network.trainable));
  }
  for (const NetworkValues::Assignment& assignment : network.assignments) {
    graph.set_origin({graph.node(assignment.weight.node).origin.layers, Phase::update});
    graph.add(ops::Assign{}, {assignment.weight, assignment.value});
  }
  if (scaled) skip_step_on_overflow(graph, *scaled);
  return network;
}

}  // namespace

Graph training_graph(const StepRecipe& recipe, const Shape& images, DType precision) {
  Graph graph;
  add_training_step(graph, recipe, images, precision);
  return graph;
}

TrainingStep::TrainingStep(Engine& engine, const StepRecipe& recipe, const Shape& images, uint64_t seed)
    : engine_(engine), recipe_(recipe), images_(images), seed_(seed) {
  compile();
}

void TrainingStep::compile() {
  Graph graph;
  const NetworkValues network = add_training_step(graph, recipe_, images_, engine_.precision());
  outputs_ = graph.shape(network.output);
  parameters_.clear();
  declarations_ = network.weights;
  for (const Node& node : graph.nodes()) {
    if (const auto* stored = node.op.as<ops::Parameter>()) parameters_.emplace_back(stored->name, stored->type);
  }
  machine_ = engine_.load(std::move(graph));
}

int64_t TrainingStep::memory_bytes() const {
  const MemoryNeeds host = machine_->memory_needs().front();
  return host.arena_bytes + host.stored_bytes;
}

int64_t TrainingStep::device_memory_bytes() const {
  const std::vector<MemoryNeeds> needs = machine_->memory_needs();
  return needs.size() > 1 ? needs.back().total() : 0;
}

int64_t TrainingStep::input_bytes() const {
  const int64_t targets = recipe_.objective.reconstructs ? TensorType{outputs_}.bytes() : 0;
  return TensorType{images_}.bytes() + TensorType{outputs_.with_channels(1), DType::i32}.bytes() + targets;
}

void TrainingStep::start_from(const Weights& weights) {
  for (const auto& [name, type] : parameters_) engine_.parameters().set(name, Tensor(type).view());
  set_weights(weights);
}

void TrainingStep::initialise() { start_from(initial_weights(recipe_.network, declarations_, seed_)); }

void TrainingStep::restart_optimizer(const StepRecipe& recipe) {
  recipe_ = recipe;
  compile();
  start_from(weights());
}

std::vector<WeightDeclaration> TrainingStep::optimizer_slots() const {
  std::set<std::string> seen;
  for (const WeightDeclaration& weight : declarations_) seen.insert(weight.name);
  std::vector<WeightDeclaration> slots;
  for (const auto& [name, type] : parameters_) {
    DELTA_ASSERT(type.dtype == DType::f32);
    if (seen.insert(name).second) slots.push_back({name, {type.shape.sizes().begin(), type.shape.sizes().end()}});
  }
  return slots;
}

bool TrainingStep::restore(const StepRecipe& recipe, const Weights& weights, const Weights& optimizer_state) {
  recipe_ = recipe;
  compile();
  start_from(weights);
  const std::vector<WeightDeclaration> slots = optimizer_slots();
  const auto is_given = [&](const WeightDeclaration& slot) {
    // A run may move to a GPU of another precision.
    if (is_loss_scaling_state(slot.name)) return true;
    return optimizer_state.contains(slot.name) && optimizer_state.at(slot.name).shape == slot.shape;
  };
  if (!std::ranges::all_of(slots, is_given)) return false;
  set_weights(optimizer_state);
  return true;
}

double TrainingStep::run(const StepInputs& inputs, const std::function<std::string()>& describe_samples,
                         std::vector<Tally>* tallies) {
  DELTA_ASSERT(std::ssize(inputs.images) == images_.elements());
  const int64_t step = inputs.step;
  machine_->let(kImagesInput, TensorView::of(images_, inputs.images.data()));
  bind_truth(*machine_, recipe_.objective, outputs_, inputs.truth);
  machine_->set(kRateInput, inputs.rate);
  machine_->set(kStepInput, static_cast<double>(step - inputs.optimizer_started_at + 1));
  if (machine_->needs_input(kKlWeightInput)) machine_->set(kKlWeightInput, inputs.kl_weight);
  if (machine_->needs_input(kRandomKeyInput)) {
    machine_->set(kRandomKeyInput, TensorView::of(random_key_type().shape, random_key(seed_, step).data()));
  }
  const auto describe = [&] {
    return fmt::format("training step {}{}", format_count(step + 1), describe_samples ? describe_samples() : "");
  };
  engine_.run(*machine_, std::ref(describe));
  if (tallies != nullptr) add_to_tallies(recipe_.metrics, recipe_.objective, *machine_, inputs.truth, *tallies);
  return machine_->output(kLossOutput).at(0);
}

int64_t largest_batch(Engine& engine, const StepRecipe& recipe, const Shape& wanted, int64_t memory) {
  const auto fits = [&](int64_t batch) {
    const std::optional<Memory> needed = memory_to_train(engine, recipe, wanted, batch);
    return needed && needed->fits({memory, device_room(engine) / 20 * 19});
  };
  if (fits(wanted.batch())) return wanted.batch();
  int64_t fitting = 0;
  for (int64_t too_large = wanted.batch(); too_large - fitting > 1;) {
    const int64_t middle = (fitting + too_large) / 2;
    (fits(middle) ? fitting : too_large) = middle;
  }
  return fitting;
}

int64_t memory_for_steps() {
  // For validation in small tiles, the report's samples, and each thread's stack and blocks.
  constexpr int64_t kRestBytes = 128 << 20;
  constexpr int64_t kThreadBytes = 4 << 20;
  return std::max<int64_t>(0, available_memory() - kRestBytes - kThreadBytes * sharing_threads());
}

void check_batch_fits(Engine& engine, const StepRecipe& recipe, const Shape& images) {
  const int64_t available = memory_for_steps();
  const Memory room{available, device_room(engine)};
  const std::optional<Memory> needed = memory_to_train(engine, recipe, images, images.batch());
  if (needed && needed->fits(room)) return;
  const bool lacks_host = !needed || needed->host > room.host;
  const auto lacking = [&](const Memory& memory) {
    return format_bytes(static_cast<double>(lacks_host ? memory.host : memory.device));
  };
  // A little is held back, so that the advice still holds when the command is run again.
  const int64_t largest = largest_batch(engine, recipe, images, available - available / 20);
  throw Error(fmt::format("a batch of {} of {} needs {} of {}memory, but {} is available",
                          count_of(images.batch(), "tile"), to_string(images.extent()),
                          needed ? lacking(*needed) : "many terabytes", lacks_host ? "" : "the GPU's ", lacking(room)),
              largest > 0
                  ? fmt::format("the largest batch that fits is {} (--batch-size); or lower io.tile_size", largest)
                  : "not even one tile fits; lower io.tile_size, or use a smaller network");
}

}  // namespace delta::ml
