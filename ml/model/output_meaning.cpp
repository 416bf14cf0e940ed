#include "ml/model/output_meaning.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/wording.h"
#include "ml/model/output_range.h"

namespace delta::ml {
namespace {

using config::Value;
using imagery::ClassDeclaration;
using Classes = std::vector<ClassDeclaration>;
using Source = OutputRange::Source;

constexpr const char* kBackground = "background";

bool is_background(const ClassDeclaration& declared) {
  constexpr std::array kNames = {kBackground, "bg",           "none",    "other",      "others",   "void",
                                 "no class",  "unclassified", "unknown", "unlabelled", "unlabeled"};
  return std::ranges::count(kNames, trimmed(lower_case(declared.name), " _-")) > 0;
}

Classes numbered(int64_t count) {
  Classes classes;
  for (int64_t value = 0; value < count; ++value) classes.push_back({.value = value});
  return classes;
}

// Its value is 0 if that is free. One output always scores the higher value, since that is what its mask would hold.
Classes with_background(Classes classes) {
  if (classes.size() == 1 && classes[0].value == 0) classes[0].value = 1;
  const bool has_zero = std::ranges::count(classes, 0, &ClassDeclaration::value) > 0;
  const bool has_name = std::ranges::count(classes, kBackground, &ClassDeclaration::name) > 0;
  classes.insert(classes.begin(),
                 {.value = has_zero ? std::ranges::max(classes, {}, &ClassDeclaration::value).value + 1 : 0,
                  .name = has_name ? "no class" : kBackground,
                  .weight = classes[0].weight ? std::optional(1.0) : std::nullopt});
  return classes;
}

// The first class is that of the pixels at which all outputs are low.
Classes classes_for_scores(Classes classes, int64_t outputs) {
  if (std::ssize(classes) == outputs) return with_background(std::move(classes));
  if (std::ssize(classes) != outputs + 1) {
    classes = numbered(outputs + 1);
    if (outputs > 1) classes[0].name = kBackground;
  }
  // One score is that of the second class, whatever they are called.
  const auto background = std::ranges::find_if(classes, is_background);
  if (outputs > 1 && background != classes.end()) std::rotate(classes.begin(), background, background + 1);
  return classes;
}

// The nearest of these targets is the class of the highest output, or the first class if that is under a half.
void give_targets(const Classes& classes, Model& model) {
  model.classes = imagery::make_class_table(classes);
  for (const imagery::MapClass& each : model.classes) {
    std::vector<double>& row = model.output.targets.emplace_back(classes.size() - 1);
    const auto place = std::ranges::find(classes, each.value, &ClassDeclaration::value) - classes.begin();
    if (place > 0) row[place - 1] = 1;
  }
}

// Logits are moved so that the level is at 0, since a sigmoid would round a distant one away.
void apply_threshold(Threshold threshold, Model& model) {
  const double sign = threshold.marks_lower ? -1 : 1;
  const double offset = model.output.logits ? -sign * threshold.level : threshold.marks_lower ? 1 : 0;
  if (sign != 1 || offset != 0)
    append_layer(model.network, "Rescaling", Value::map({{"scale", sign}, {"offset", offset}}));
  const auto level = static_cast<float>(model.output.logits ? 0.5 : sign * threshold.level + offset);
  model.output.threshold = threshold.includes_level ? level : std::nextafter(level, INFINITY);
}

std::optional<bool> are_exclusive(const OutputFacts& facts, const OutputRange& range, int64_t outputs) {
  if (outputs == 1) return false;
  if (facts.are_exclusive) return facts.are_exclusive;
  if (facts.threshold) {
    // The highest of a softmax's outputs is never under their mean.
    return range.source == Source::softmax && facts.threshold->level * static_cast<double>(outputs) <= 1;
  }
  // A clamp to 0-1 squashes each output on its own, as a sigmoid does.
  const bool is_clamped = range.source == Source::other && range.holds_probabilities();
  if (range.source != Source::sigmoids && !is_clamped) return true;
  if (std::ssize(facts.classes) == outputs + 1) return false;
  if (lists_background(facts.classes, outputs)) return true;
  return std::nullopt;
}

}  // namespace

void interpret_outputs(const OutputFacts& facts, Model& model) {
  const int64_t outputs = model.shape().output_channels;
  const OutputRange range = output_range(model.network);
  const bool is_squashed = range.holds_probabilities() || (range.source == Source::softmax && outputs > 1);
  const std::optional<bool> exclusive = are_exclusive(facts, range, outputs);
  model.output = {.logits = !is_squashed && facts.are_logits.value_or(true)};
  model.is_output_unclear = !exclusive;
  if (exclusive.value_or(true)) {
    model.classes = imagery::make_class_table(std::ssize(facts.classes) == outputs ? facts.classes : numbered(outputs));
    return;
  }
  // PyTorch's models end in logits as a rule, and Keras's do not. What is never negative is no logit in either.
  const bool is_plainly_logit = model.maker == Maker::onnx && range.low < 0;
  model.is_output_unclear = outputs == 1 && !is_squashed && !facts.are_logits && !facts.threshold && !is_plainly_logit;
  if (model.is_output_unclear) model.output.logits = false;
  if (facts.threshold) apply_threshold(*facts.threshold, model);
  if (outputs > 1 && std::exchange(model.output.logits, false)) {
    append_layer(model.network, "Activation", Value::map({{"activation", "sigmoid"}}));
  }
  give_targets(classes_for_scores(facts.classes, outputs), model);
}

bool lists_background(const Classes& classes, int64_t outputs) {
  return std::ssize(classes) == outputs && std::ranges::any_of(classes, is_background);
}

bool is_multilabel(const Model& model) {
  const std::vector<std::vector<double>>& targets = model.output.targets;
  if (targets.size() < 3) return false;
  std::vector<double> row(targets.size() - 1);
  bool has_all = std::ranges::count(targets, row) == 1;
  for (double& output : row) {
    output = 1;
    has_all = has_all && std::ranges::count(targets, row) == 1;
    output = 0;
  }
  return has_all;
}

}  // namespace delta::ml
