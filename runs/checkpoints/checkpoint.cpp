#include "runs/checkpoints/checkpoint.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/wording.h"
#include "config/json.h"
#include "config/yaml.h"
#include "formats/native/delta_file.h"
#include "formats/native/safetensors.h"
#include "runs/folder/run_record.h"

namespace delta::ml {
namespace {

using config::Value;
using config::fields::Codec, config::fields::many, config::fields::nullable, config::fields::object;

constexpr const char* kOptimizerGroup = "optimizer";

// As text, since a tally can have as many cells as there are pairs of classes.
Value write_tally(const Tally& tally) {
  std::string cells;
  for (const double cell : tally) cells += fmt::format("{} ", cell);
  return cells;
}

Tally read_tally(const Value& cells) {
  Tally tally;
  char* end = nullptr;
  for (const char* at = cells.text().c_str();; at = end) {
    const double cell = std::strtod(at, &end);
    if (end == at) return tally;
    tally.push_back(cell);
  }
}

// The weights and the long texts are not among these fields; see the two functions below.
Codec<LoopState> loop_codec() {
  const auto sums = object<StepSums>(
      {{"steps", &StepSums::steps}, {"loss_sum", &StepSums::loss_sum}, {"seconds", &StepSums::seconds}});
  const auto memory = object<CallbackMemory>({{"owner", &CallbackMemory::owner},
                                              {"best", &CallbackMemory::best, nullable<double>()},
                                              {"waited", &CallbackMemory::waited},
                                              {"cooldown", &CallbackMemory::cooldown}});
  const auto change =
      object<TrainableChange>({{"layer", &TrainableChange::layer}, {"trainable", &TrainableChange::trainable}});
  const auto steering = object<Steering>({{"memories", &Steering::memories, many(memory)},
                                          {"fixed_rate", &Steering::fixed_rate, nullable<double>()},
                                          {"rate_factor", &Steering::rate_factor},
                                          {"trainable_changes", &Steering::trainable_changes, many(change)},
                                          {"stopped", &Steering::stopped}});
  const auto best = object<BestScore>({{"step", &BestScore::step}, {"merit", &BestScore::merit}});
  const auto calibration = object<Calibration>({{"temperature", &Calibration::temperature},
                                                {"confidence_before", &Calibration::confidence_before},
                                                {"confidence_after", &Calibration::confidence_after}});
  return object<LoopState>({{"step", &LoopState::step},
                            {"rate", &LoopState::rate},
                            {"optimizer_started_at", &LoopState::optimizer_started_at},
                            {"epoch_begun_at", &LoopState::epoch_begun_at},
                            {"seconds", &LoopState::seconds},
                            {"since_metrics", &LoopState::since_metrics, sums},
                            {"tallies", &LoopState::tallies, many<Tally>({write_tally, read_tally})},
                            {"since_progress", &LoopState::since_progress, sums},
                            {"steering", &LoopState::steering, steering},
                            {"best", &LoopState::best, nullable(best)},
                            {"kept", &LoopState::kept, nullable(scoring_codec())},
                            {"calibration", &LoopState::calibration, nullable(calibration)}});
}

std::string callback_name(size_t index) { return fmt::format("callback_{}", index); }

// Calls visit(name, weights). The checkpoint is const when it is saved.
void for_each_group(auto& checkpoint, auto visit) {
  auto& steering = checkpoint.loop.steering;
  visit(kOptimizerGroup, checkpoint.optimizer);
  visit("kept", checkpoint.loop.kept_weights);
  visit("average", checkpoint.loop.average);
  visit("final", steering.final_weights);
  for (size_t index = 0; index < steering.memories.size(); ++index)
    visit(callback_name(index), steering.memories[index].best_weights);
}

// Calls visit(name, member, to_text, from_text).
void for_each_text(auto& checkpoint, auto visit) {
  const auto from_yaml = [](const std::string& text) { return config::parse_yaml(text); };
  visit("config", checkpoint.terms.config, config::to_yaml, from_yaml);
  visit("asked", checkpoint.terms.asked, config::to_yaml, from_yaml);
  visit("data", checkpoint.terms.data, fingerprints_as_text, read_fingerprints);
  visit(
      "earlier_ground", checkpoint.terms.earlier_ground, [](const TrainedGround& ground) { return as_text(ground); },
      read_trained_ground);
  visit("metrics", checkpoint.loop.metrics, to_csv, read_figure_table);
  visit("progress", checkpoint.loop.progress, to_csv, read_figure_table);
}

Codec<RunTerms> terms_codec() {
  return object<RunTerms>(
      {{"network_name", &RunTerms::network_name}, {"total_steps", &RunTerms::total_steps, nullable<int64_t>()}});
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

}  // namespace

void save_checkpoint(const Checkpoint& checkpoint, const std::filesystem::path& path) {
  Attachments attached;
  for_each_group(checkpoint,
                 [&](const std::string& name, const Weights& weights) { attached.groups[name] = &weights; });
  for_each_text(checkpoint, [&](const char* name, const auto& member, auto to_text, auto) {
    attached.texts[name] = to_text(member);
  });
  const std::vector<CallbackMemory>& memories = checkpoint.loop.steering.memories;
  for (size_t index = 0; index < memories.size(); ++index) {
    if (const auto& table = memories[index].table) attached.texts[callback_name(index)] = *table;
  }
  Value state = terms_codec().write(checkpoint.terms);
  state["loop"] = loop_codec().write(checkpoint.loop);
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
    Checkpoint checkpoint{std::move(file.model), {}, loop_codec().read(state["loop"]), terms_codec().read(state)};
    for_each_group(checkpoint,
                   [&](const std::string& name, Weights& weights) { weights = std::move(file.groups[name]); });
    for_each_text(checkpoint,
                  [&](const char* name, auto& member, auto, auto from_text) { member = from_text(file.texts[name]); });
    std::vector<CallbackMemory>& memories = checkpoint.loop.steering.memories;
    for (size_t index = 0; index < memories.size(); ++index) {
      if (file.texts.contains(callback_name(index))) memories[index].table = file.texts[callback_name(index)];
    }
    return checkpoint;
  } catch (const Unsupported& error) {
    throw Unsupported(error.at(place).what(), error.hint());
  } catch (const Error& error) {
    throw error.at(place);
  }
}

}  // namespace delta::ml
