#include "workflows/mapping/class_thresholds.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/collect.h"
#include "base/wording.h"
#include "ml/options/output_options.h"
#include "ml/prediction/class_choice.h"
#include "ml/prediction/scoring.h"

namespace delta::ml {
namespace {

// By its name, or else by its value.
int class_called(const std::string& word, const Model& model, const config::Config& config) {
  const imagery::ClassTable& classes = model.classes;
  auto found = std::ranges::find(classes, word, &imagery::MapClass::name);
  if (found == classes.end())
    found = std::ranges::find(classes, word, [](const imagery::MapClass& each) { return std::to_string(each.value); });
  if (found != classes.end()) return static_cast<int>(found - classes.begin());
  throw config.error(option::kThresholds, fmt::format("the model has no class '{}'", printable(word)),
                     suggest_name(word, collect(classes, &imagery::MapClass::name)));
}

}  // namespace

std::vector<ClassThreshold> thresholds_for(const Model& model, const config::Config& config) {
  const std::vector<NamedThreshold> asked = config.find(option::kThresholds).value_or(std::vector<NamedThreshold>());
  if (asked.empty()) return {};
  model.output.task->require_classes("--threshold");
  if (!has_confidence(model)) {
    throw Error("--threshold needs probabilities, and this model was trained towards other values",
                "--probabilities writes its outputs as they are");
  }
  const ConfusionMatrix merged = confusion_for(model);
  const auto is_given = [&](int index) {
    return merged.row_of(index) == index && (model.output.targets.empty() || !model.output.targets[index].empty());
  };
  std::vector<ClassThreshold> thresholds;
  for (const auto& [name, probability] : asked) {
    const int index = merged.row_of(class_called(name, model, config));
    const auto refusal = [&](const char* fault, const char* hint) {
      return config.error(option::kThresholds, fmt::format("'{}' {}", printable(model.classes[index].name), fault),
                          hint);
    };
    if (!is_given(index)) throw refusal("is never mapped, as the loss left it out", "name another class");
    if (std::ranges::count(thresholds, index, &ClassThreshold::index) > 0)
      throw refusal("has two thresholds", "give one");
    thresholds.push_back({index, probability});
  }
  size_t given = 0;
  for (int index = 0; index < merged.classes(); ++index) given += is_given(index) ? 1 : 0;
  if (thresholds.size() == given) {
    throw config.error(option::kThresholds,
                       "every class has a threshold, so a pixel that reaches none would have no class",
                       "leave out one of them, such as the background");
  }
  std::ranges::sort(thresholds, {}, &ClassThreshold::index);
  return thresholds;
}

}  // namespace delta::ml
