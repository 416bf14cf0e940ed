// train.metrics: the figures that a run reports besides its loss, pooled over training batches or a validation.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "delta/vm/tape_machine.h"
#include "ml/tasks/task.h"

namespace delta::ml {

// What the network's outputs are compared with.
struct Objective {
  std::vector<double> class_weights;  // without classes there is one, that of the pixels that count
  TargetRows rows;
  // Whether a network that ends in neither softmax nor sigmoid gives logits.
  bool takes_logits = true;
  TaskPtr task = classes_task();

  // Whether each pixel has targets of its own, in place of a class.
  bool has_target_image() const { return !task->has_classes; }
};

// A labelled pixel.
struct ScoredPixel {
  std::span<const float> outputs;
  std::span<const float> wanted;  // empty if the loss leaves its class out
  int label = 0;
  // Of classes that share a target, the first stands for all.
  int true_class = 0;
  int predicted_class = 0;
};

// A metric's sums so far.
using Tally = std::vector<double>;

// Either a loss, which the program computes, or a count of pixels.
struct Metric {
  std::string name;
  bool higher_is_better = true;
  size_t cells = 2;  // of its tally; a loss has its sum and its pixels
  std::function<void(const ScoredPixel&, Tally&)> count;
  std::function<double(const Tally&)> finish;
  std::optional<Loss> loss;
  Objective objective;    // of that loss
  bool in_units = false;  // those of the objective's task, if it has any
  std::string note;       // for the user, or empty
};

using Metrics = std::vector<Metric>;

// Checks the names and arguments in train.metrics, which needs no data.
void check_metrics(const config::Value& value);
Metrics read_metrics(const config::Value& value, const imagery::ClassTable& classes, const Objective& objective,
                     int64_t outputs);
std::vector<config::NamedSchema> metric_schemas();

Metric metric_of_loss(std::string name, Loss loss, Objective objective);

struct TruthValues {
  Value labels;
  std::optional<Value> image;
};

// The same on the host, as Batch lays them out.
struct TruthArrays {
  std::span<const int32_t> labels;
  std::span<const float> image;
};

// The inputs of a program that compares outputs of this shape with the truth.
TruthValues add_truth(Graph& graph, const Objective& objective, const Shape& outputs);
void bind_truth(TapeMachine& machine, const Objective& objective, const Shape& outputs, const TruthArrays& truth);
void foretell_truth(TapeMachine& machine, const Objective& objective, const Shape& outputs, const TruthArrays& truth);

// Adds the outputs that add_to_tallies() reads.
void add_metrics(Graph& graph, const Metrics& metrics, const Prediction& prediction, const TruthValues& truth);

// After the machine has run. `tallies` may start empty.
void add_to_tallies(const Metrics& metrics, const Objective& objective, const TapeMachine& machine,
                    const TruthArrays& truth, std::vector<Tally>& tallies);

void report(const Metrics& metrics, const std::vector<Tally>& tallies, const std::string& prefix, Figures& figures);

}  // namespace delta::ml
