#include "runs/checkpoints/checkpoint.h"

#include <fmt/core.h>

#include "base/wording.h"
#include "config/json.h"
#include "config/yaml.h"
#include "formats/native/delta_file.h"
#include "formats/native/safetensors.h"
#include "runs/folder/exact_numbers.h"

namespace delta::ml {
namespace {

using config::Value;

constexpr const char* kOptimizerGroup = "optimizer";
constexpr const char* kKeptGroup = "kept";
constexpr const char* kAverageGroup = "average";
constexpr const char* kFinalGroup = "final";

std::string callback_name(size_t index) { return fmt::format("callback_{}", index); }

Value if_any(std::optional<double> number) { return number ? exact_value(*number) : Value(); }
std::optional<double> number_if_any(const Value& value) {
  return value.is_null() ? std::nullopt : std::optional(exact_number(value));
}

Value describe_stretch(const Stretch& stretch) {
  return Value::map(
      {{"steps", stretch.steps}, {"loss_sum", exact_value(stretch.loss_sum)}, {"seconds", stretch.seconds}});
}

Stretch read_stretch(Value fields) {
  return {fields["steps"].integer(), exact_number(fields["loss_sum"]), fields["seconds"].number()};
}

Value describe_calibration(const Calibration& calibration) {
  return Value::map({{"temperature", exact_value(calibration.temperature)},
                     {"confidence_before", calibration.confidence_before},
                     {"confidence_after", calibration.confidence_after}});
}

Calibration read_calibration(Value fields) {
  return {exact_number(fields["temperature"]), fields["confidence_before"].number(),
          fields["confidence_after"].number()};
}

Value describe_steering(const Steering& steering, Attachments& attached) {
  Value memories = Value::list();
  for (const CallbackMemory& memory : steering.memories) {
    const std::string name = callback_name(memories.items().size());
    attached.groups[name] = &memory.best_weights;
    if (memory.table) attached.texts[name] = *memory.table;
    memories.items().push_back(Value::map({{"owner", memory.owner},
                                           {"best", if_any(memory.best)},
                                           {"waited", memory.waited},
                                           {"cooldown", memory.cooldown}}));
  }
  Value changes = Value::list();
  for (const TrainableChange& change : steering.trainable_changes) {
    changes.items().push_back(Value::map({{"layer", change.layer}, {"trainable", change.trainable}}));
  }
  attached.groups[kFinalGroup] = &steering.final_weights;
  return Value::map({{"memories", memories},
                     {"fixed_rate", if_any(steering.fixed_rate)},
                     {"rate_factor", exact_value(steering.rate_factor)},
                     {"trainable_changes", changes},
                     {"stopped", steering.stopped}});
}

Steering read_steering(Value fields, CheckpointContents& file) {
  Steering steering{.fixed_rate = number_if_any(fields["fixed_rate"]),
                    .rate_factor = exact_number(fields["rate_factor"]),
                    .stopped = fields["stopped"].boolean(),
                    .final_weights = std::move(file.groups[kFinalGroup])};
  for (Value& memory : fields["memories"].items()) {
    const std::string name = callback_name(steering.memories.size());
    steering.memories.push_back({memory["owner"].text(), number_if_any(memory["best"]), memory["waited"].integer(),
                                 memory["cooldown"].integer(), std::move(file.groups[name]),
                                 file.texts.contains(name) ? std::optional(file.texts[name]) : std::nullopt});
  }
  for (Value& change : fields["trainable_changes"].items()) {
    steering.trainable_changes.push_back({change["layer"].text(), change["trainable"].boolean()});
  }
  return steering;
}

// As text, since a tally can have as many cells as there are pairs of classes.
Value describe_tallies(const std::vector<Tally>& tallies) {
  Value list = Value::list();
  for (const Tally& tally : tallies) {
    std::string cells;
    for (const double cell : tally) cells += fmt::format("{} ", cell);
    list.items().emplace_back(cells);
  }
  return list;
}

std::vector<Tally> read_tallies(const Value& list) {
  std::vector<Tally> tallies;
  for (const Value& cells : list.items()) {
    Tally& tally = tallies.emplace_back();
    char* end = nullptr;
    for (const char* at = cells.text().c_str();; at = end) {
      const double cell = std::strtod(at, &end);
      if (end == at) break;
      tally.push_back(cell);
    }
  }
  return tallies;
}

Value describe_loop(const LoopState& loop, Attachments& attached) {
  attached.texts["metrics"] = to_csv(loop.metrics);
  attached.texts["progress"] = to_csv(loop.progress);
  Value fields = Value::map({{"step", loop.step},
                             {"rate", exact_value(loop.rate)},
                             {"optimizer_started_at", loop.optimizer_started_at},
                             {"epoch_begun_at", loop.epoch_begun_at},
                             {"seconds", loop.seconds},
                             {"since_metrics", describe_stretch(loop.since_metrics)},
                             {"tallies", describe_tallies(loop.tallies)},
                             {"since_progress", describe_stretch(loop.since_progress)},
                             {"steering", describe_steering(loop.steering, attached)}});
  if (loop.best) fields["best"] = Value::map({{"step", loop.best->step}, {"merit", exact_value(loop.best->merit)}});
  if (loop.kept) {
    fields["kept"] = describe_scoring(loop.kept->scoring);
    attached.groups[kKeptGroup] = &loop.kept->weights;
    if (loop.kept->calibration) fields["calibration"] = describe_calibration(*loop.kept->calibration);
  }
  attached.groups[kAverageGroup] = &loop.average;
  return fields;
}

void check_copies_of_weights(const CheckpointContents& file) {
  for (const auto& [group, weights] : file.groups) {
    if (group == kOptimizerGroup) continue;
    for (const auto& [name, weight] : weights) {
      const auto own = file.model.weights.find(name);
      if (own == file.model.weights.end() || own->second.shape != weight.shape)
        throw Error(fmt::format("its {} weights are not those of its network", printable(group)));
    }
  }
}

LoopState read_loop(Value fields, CheckpointContents& file) {
  LoopState loop{.step = fields["step"].integer(),
                 .rate = exact_number(fields["rate"]),
                 .optimizer_started_at = fields["optimizer_started_at"].integer(),
                 .epoch_begun_at = fields["epoch_begun_at"].integer(),
                 .seconds = fields["seconds"].number(),
                 .metrics = read_figure_table(file.texts["metrics"]),
                 .since_metrics = read_stretch(fields["since_metrics"]),
                 .tallies = read_tallies(fields["tallies"]),
                 .progress = read_figure_table(file.texts["progress"]),
                 .since_progress = read_stretch(fields["since_progress"]),
                 .average = std::move(file.groups[kAverageGroup]),
                 .steering = read_steering(fields["steering"], file)};
  if (Value best = fields["best"]; best.is_map()) loop.best = {best["step"].integer(), exact_number(best["merit"])};
  if (fields["kept"].is_map()) loop.kept = {read_scoring(fields["kept"]), std::move(file.groups[kKeptGroup])};
  if (loop.kept && fields["calibration"].is_map()) loop.kept->calibration = read_calibration(fields["calibration"]);
  return loop;
}

}  // namespace

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path) {
  const RunTerms& terms = checkpoint.terms;
  Attachments attached{.groups = {{kOptimizerGroup, &checkpoint.optimizer}},
                       .texts = {{"config", config::to_yaml(terms.config)},
                                 {"asked", config::to_yaml(terms.asked)},
                                 {"data", fingerprints_as_text(terms.data)}}};
  const Value state = Value::map({{"loop", describe_loop(checkpoint.loop, attached)},
                                  {"network_name", terms.network_name},
                                  {"total_steps", terms.total_steps ? Value(*terms.total_steps) : Value()}});
  attached.texts["state"] = config::to_json(state);
  save_with_attachments(checkpoint.model, attached, path);
}

Checkpoint load_checkpoint(const std::filesystem::path& path) {
  const std::string place = fmt::format("cannot load the checkpoint '{}'", path.string());
  try {
    CheckpointContents file = load_with_attachments(path);
    if (!file.texts.contains("state")) throw Error("it is a model, and holds no state of training");
    Value state = config::parse_json(file.texts["state"]);
    if (!state.is_map() || !state["loop"].is_map()) throw Error("its state of training is damaged");
    check_copies_of_weights(file);
    RunTerms terms{config::parse_yaml(file.texts["config"]), config::parse_yaml(file.texts["asked"]),
                   read_fingerprints(file.texts["data"]), state["network_name"].text()};
    if (!state["total_steps"].is_null()) terms.total_steps = state["total_steps"].integer();
    LoopState loop = read_loop(state["loop"], file);
    return {std::move(file.model), std::move(file.groups[kOptimizerGroup]), std::move(loop), std::move(terms)};
  } catch (const Unsupported& error) {
    throw Unsupported(error.at(place).what(), error.hint());
  } catch (const Error& error) {
    throw error.at(place);
  }
}

}  // namespace delta::ml
