// The plan in a few lines, each with the keys that override it.
#include <fmt/core.h>
#include "workflows/preparation/preparation.h"

#include <algorithm>

#include "base/collect.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/yaml.h"

namespace delta::ml {
namespace {

std::string network_line(const Plan& plan) {
  const bool gives_logits =
      plan.recipe.objective.takes_logits && !plan.shape.ends_in_softmax && !plan.shape.ends_in_sigmoid;
  int64_t frozen = plan.shape.parameters();
  for (const WeightDeclaration& weight : plan.shape.weights)
    frozen -= weight.trainable ? Shape(weight.shape).elements() : 0;
  const bool has_frozen = std::ranges::count(plan.recipe.network.layers, false, &Layer::trainable) > 0;
  return fmt::format("{}, {}{}{}", plan.source.name, count_of(plan.shape.parameters(), "parameter"),
                     has_frozen ? fmt::format(" ({} not trained)", format_count(frozen)) : "",
                     gives_logits ? "; it ends in no softmax, so its outputs are taken as logits" : "");
}

std::string classes_line(const Dataset& training) {
  int64_t area = 0;
  for (const LabelledScene& scene : training.scenes) area += scene.size.area();
  const auto share = [](int64_t part, int64_t whole) {
    return 100 * static_cast<double>(part) / static_cast<double>(whole);
  };
  std::vector<std::string> classes;
  for (size_t index = 0; index < training.classes.size(); ++index) {
    classes.push_back(fmt::format("{} {:.3g}%", training.classes[index].name,
                                  share(training.class_pixels[index], training.labelled_pixels())));
  }
  return fmt::format("{}; {:.3g}% of the pixels are labelled for training", join(classes),
                     share(training.labelled_pixels(), area));
}

std::string tiles_line(const Plan& plan) {
  const Extent tile = plan.images.extent();
  const std::string output = plan.shape.output == tile ? "" : " with outputs of " + to_string(plan.shape.output);
  const auto& step = plan.sampling.step;
  const std::string spacing = step ? ", every " + to_string(Extent{step->rows, step->columns}) : "";
  return fmt::format("{}{}{}, {} in a batch", to_string(tile), output, spacing, plan.images.batch());
}

std::string augmentation_line(const SamplingSettings& sampling) {
  std::vector<std::string> changes = names_of(sampling.augmentations);
  if (sampling.max_tile_offset != 0) changes.emplace_back("a moving grid");
  return changes.empty() ? "none" : join(changes);
}

std::string target_line(Masking masking) {
  if (masking.share == 0) return "the images themselves";
  return fmt::format("the images, {:.3g}% of them hidden in patches of {}", 100 * masking.share, masking.patch_size);
}

std::string split_line(const Split& split) {
  const std::string part = split.folds > 0 ? fmt::format("fold {} of {}", split.fold + 1, split.folds)
                                           : fmt::format("about {:.3g}% of the labels", 100 * split.share);
  return split.gap == 0 ? part : fmt::format("{}, with a gap of {}", part, count_of(split.gap, "pixel"));
}

std::string rare_line(const SamplingSettings& sampling, const Dataset& training) {
  const auto names = collect(sampling.rare_classes,
                             [&](const RareClass& rare) { return printable(training.classes[rare.index].name); });
  return fmt::format("{:.3g}% of the samples are placed on {}", 100 * sampling.rare_share, join(names));
}

std::string length_line(const Plan& plan) {
  if (plan.total_steps == 0) return "no steps; it only validates";
  const std::string epoch = count_of(plan.steps_per_epoch, "step");
  if (!plan.total_steps) return fmt::format("{}, in epochs of {}", format_duration(plan.time_limit.value()), epoch);
  const std::string limit = plan.time_limit ? ", within " + format_duration(*plan.time_limit) : "";
  if (*plan.total_steps % plan.steps_per_epoch != 0) return count_of(*plan.total_steps, "step") + limit;
  return fmt::format("{} of {}{}", count_of(*plan.total_steps / plan.steps_per_epoch, "epoch"), epoch, limit);
}

std::string validation_line(const Plan& plan) {
  const char* kept = plan.keep == Keep::best ? "best" : plan.keep == Keep::last ? "last" : "averaged";
  if (plan.validate_every == 0) return fmt::format("none; the {} weights are kept", kept);
  const bool only_once = plan.total_steps && plan.validate_every >= *plan.total_steps;
  return fmt::format("{}; the {} weights are kept",
                     only_once ? "at the end" : "every " + count_of(plan.validate_every, "step"), kept);
}

std::string summarise_plan(const config::Config& config, const Preparation& prepared) {
  const Plan& plan = prepared.plan;
  const Dataset& training = prepared.data.training;
  const Task& task = *training.task;
  std::string summary = config.get(option::kPlan)
                            ? "Plan:"
                            : "Plan (unset keys have NASA DELTA's defaults; 'train.plan: true' gives delta's recipe):";
  const auto line = [&](const std::string& topic, const std::string& text, const std::string& keys) {
    summary += fmt::format("\n  {:<12} {:<46} [{}]", topic, text, keys);
  };
  line("network", network_line(plan), "train.network");
  line("inputs", count_of(plan.images.channels(), "band") + ", " + describe(training.inputs.preprocessing()),
       "dataset.images.preprocess");
  if (task.uses_labels) {
    line(task.name, task.units() != nullptr ? describe(*task.units()) : classes_line(training),
         task.option->key + ", dataset.labels.ignore");
  } else {
    line("target", target_line(plan.sampling.masking), task.option->key + ", train.masking");
  }
  line(plan.sampling.step ? "chunks" : "tiles", tiles_line(plan),
       plan.sampling.step ? "train.stride, train.batch_size" : "io.tile_size, train.batch_size");
  if (!plan.sampling.rare_classes.empty()) line("rare classes", rare_line(plan.sampling, training), "train.rare_share");
  line("augmentation", augmentation_line(plan.sampling), "train.augmentations, train.max_tile_offset");
  line("loss", describe(plan.recipe.loss), "train.loss");
  line("optimizer", describe(plan.recipe.optimizer), "train.optimizer");
  if (!plan.callbacks.empty()) line("callbacks", describe(plan.callbacks), "train.callbacks");
  line("length", length_line(plan), "train.epochs, train.steps, train.time_limit");
  if (prepared.data.is_held_out)
    line("held out", split_line(*plan.split), "train.validation.share, train.validation.gap");
  line("validation", validation_line(plan), "train.validation, train.keep");
  return summary;
}

}  // namespace

void log_plan(const config::Config& config, const Preparation& prepared) {
  log::note(summarise_plan(config, prepared));
  if (!log::enabled(log::Level::verbose)) return;
  config::Value origins = config.origins();
  for (config::Member& key : origins.members()) {
    if (key.value["origin"].text() != "plan") continue;
    log::verbose(fmt::format("planned {}: {}", key.key, config::to_yaml_line(key.value["value"])));
  }
  for (const Decision& each : prepared.plan.decisions)
    log::debug(fmt::format("reason for {}: {}", each.key->key, each.reason));
}

}  // namespace delta::ml
