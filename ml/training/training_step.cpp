#include "ml/training/training_step.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/wording.h"
#include "delta/graph/ops/classes.h"
#include "delta/graph/ops/dropout.h"
#include "delta/graph/ops/pointwise.h"
#include "delta/graph/ops/sources.h"
#include "delta/graph/ops/team_sums.h"
#include "delta/graph/ops/update.h"
#include "ml/data/batch_loader.h"
#include "ml/losses/targets.h"
#include "ml/optimizers/loss_scaling.h"

namespace delta::ml {
namespace {

constexpr const char* kLossOutput = "loss";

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
    add_updates(graph, recipe.optimizer, network.trainable, team_gradients(graph, loss, network.trainable));
  }
  for (const NetworkValues::Assignment& assignment : network.assignments) {
    graph.set_origin({graph.node(assignment.weight.node).origin.layers, Phase::update});
    graph.add(ops::Assign{}, {assignment.weight, assignment.value});
  }
  if (scaled) skip_step_on_overflow(graph, *scaled);
  return network;
}

BatchShare share_of(const Engine& engine, int64_t batch) {
  const Team* team = engine.team();
  return team != nullptr ? BatchShare::of(batch, team->member(), team->size()) : BatchShare::of(batch, 0, 1);
}

}  // namespace

void warn_of_idle_members(const Engine& engine, int64_t batch) {
  const int members = share_of(engine, batch).members;
  if (batch >= members) return;
  log::warning(fmt::format("a batch of {} leaves {} of the {} devices idle", batch, members - batch, members),
               fmt::format("the batch is shared among them; make --batch-size a multiple of {}", members));
}

StepInputs inputs_of(const Batch& batch, const Batch* next, double rate, int64_t optimizer_started_at,
                     int64_t steps_per_epoch) {
  StepInputs inputs{batch.images, {batch.labels, batch.targets}, batch.step,
                    rate,         optimizer_started_at,          batch.step < steps_per_epoch ? 0.0 : 1.0};
  if (next != nullptr) {
    inputs.next_images = next->images;
    inputs.next_truth = {next->labels, next->targets};
  }
  return inputs;
}

Graph training_graph(const StepRecipe& recipe, const Shape& images, DType precision) {
  Graph graph;
  add_training_step(graph, recipe, images, precision);
  return graph;
}

TrainingStep::TrainingStep(Engine& engine, const StepRecipe& recipe, const Shape& images, uint64_t seed)
    : engine_(engine), recipe_(recipe), images_(images), seed_(seed) {
  compile_next_member();
}

void TrainingStep::compile_next_member() {
  Engine& engine = engine_.member(static_cast<int>(members_.size()));
  const BatchShare share = share_of(engine, images_.batch());
  const Shape images = Shape::image(share.computed(), images_.extent(), images_.channels());
  Graph graph(share);
  const NetworkValues network = add_training_step(graph, recipe_, images, engine.precision());
  const Shape outputs = graph.shape(network.output);
  parameters_.clear();
  declarations_ = network.weights;
  for (const Node& node : graph.nodes()) {
    if (const auto* stored = node.op.as<ops::Parameter>()) parameters_.emplace_back(stored->name, stored->type);
  }
  Member& member = members_.emplace_back(Member{share, images, outputs, engine.load(std::move(graph))});
  if (share.count > 0) return;
  member.blank.resize(std::max(images.elements(), outputs.elements()));
  member.unlabelled.assign(outputs.pixels(), -1);
}

int64_t TrainingStep::memory_bytes() const {
  const MemoryNeeds host = members_[0].machine->memory_needs().front();
  return (host.arena_bytes + host.stored_bytes) * engine_.members();
}

int64_t TrainingStep::device_memory_bytes() const {
  const std::vector<MemoryNeeds> needs = members_[0].machine->memory_needs();
  return needs.size() > 1 ? needs.back().total() : 0;
}

int64_t TrainingStep::input_bytes() const {
  const Member& first = members_[0];
  const int64_t targets = recipe_.objective.has_target_image() ? TensorType{first.outputs}.bytes() : 0;
  const int64_t labels = TensorType{first.outputs.with_channels(1), DType::i32}.bytes();
  return (TensorType{first.images}.bytes() + labels + targets) * engine_.members();
}

void TrainingStep::start_from(const Weights& weights) {
  while (std::ssize(members_) < engine_.members()) compile_next_member();
  for (const auto& [name, type] : parameters_) engine_.set_parameter(name, Tensor(type).view());
  set_weights(weights);
}

void TrainingStep::set_weights(const Weights& weights) {
  store_weights(weights, engine_);
  ++revision_;
}

void TrainingStep::initialise() { start_from(initial_weights(recipe_.network, declarations_, seed_)); }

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
  members_.clear();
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

TrainingStep::Samples TrainingStep::samples_of(const Member& member, const Samples& all) const {
  const bool has_targets = recipe_.objective.has_target_image();
  if (member.share.count == 0) {
    const std::span blank(member.blank);
    return {blank.first(member.images.elements()),
            {member.unlabelled, blank.first(has_targets ? member.outputs.elements() : 0)}};
  }
  const auto part = [&](auto values, int64_t size) {
    const int64_t first = (member.share.first - members_[0].share.first) * (size / member.share.count);
    DELTA_ASSERT(first + size <= std::ssize(values));
    return values.subspan(first, size);
  };
  return {part(all.images, member.images.elements()),
          {part(all.truth.labels, member.outputs.pixels()),
           part(all.truth.image, has_targets ? member.outputs.elements() : 0)}};
}

void TrainingStep::bind(const Member& member, const StepInputs& inputs) {
  TapeMachine& machine = *member.machine;
  const Samples samples = samples_of(member, {inputs.images, inputs.truth});
  machine.let(kImagesInput, TensorView::of(member.images, samples.images.data()));
  bind_truth(machine, recipe_.objective, member.outputs, samples.truth);
  if (!inputs.next_images.empty()) {
    const Samples next = samples_of(member, {inputs.next_images, inputs.next_truth});
    machine.foretell(kImagesInput, TensorView::of(member.images, next.images.data()));
    foretell_truth(machine, recipe_.objective, member.outputs, next.truth);
  }
  machine.set(kRateInput, inputs.rate);
  machine.set(kStepInput, static_cast<double>(inputs.step - inputs.optimizer_started_at + 1));
  machine.set(kKlWeightInput, inputs.kl_weight);
  const Shape key = random_key_type().shape;
  machine.set(kRandomKeyInput, TensorView::of(key, random_key(seed_, inputs.step, member.share.first).data()));
  machine.set(kBatchKeyInput, TensorView::of(key, random_key(seed_, inputs.step).data()));
}

double TrainingStep::run(const StepInputs& inputs, const std::function<std::string()>& describe_samples,
                         std::vector<Tally>* tallies) {
  const auto describe = [&] {
    return fmt::format("training step {}{}", format_count(inputs.step + 1), describe_samples ? describe_samples() : "");
  };
  const auto run_member = [&](int index) {
    bind(members_.at(index), inputs);
    engine_.member(index).run(*members_[index].machine, std::ref(describe));
  };
  engine_.in_step(std::ref(run_member));
  for (const Member& member : members_) {
    if (tallies == nullptr) break;
    add_to_tallies(recipe_.metrics, recipe_.objective, *member.machine,
                   samples_of(member, {inputs.images, inputs.truth}).truth, *tallies);
  }
  return members_[0].machine->output(kLossOutput).at(0);
}

}  // namespace delta::ml
