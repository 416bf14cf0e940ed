#include "runs/checkpoints/run_changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/wording.h"
#include "config/component.h"
#include "config/expressions/scope.h"
#include "config/layers/layering.h"
#include "config/secrets.h"
#include "config/yaml.h"
#include "formats/model_file.h"
#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "ml/planning/plan.h"
#include "nasa/nasa_training.h"
#include "runs/config/options.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_search.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Schema;
using config::Value;

constexpr const char* kStartAnother = "start another run from its weights, with --init and the run's folder";

// The weights were made for these.
constexpr std::array kFixedKeys = {
    "dataset.images.bands",      "dataset.images.nodata_value",  "dataset.images.nodata_rule", "dataset.images.alpha",
    "dataset.images.preprocess", "dataset.images.bands_exclude", "dataset.images.indices"};

bool describes_network(const std::string& key) {
  return key.starts_with("train.network.") || key == option::kTemplates.key;
}
bool names_first_weights(const std::string& key) { return key == option::kInit.key || key == option::kResumeModel.key; }
bool sets_length(const std::string& key) { return key == option::kEpochs.key || key == option::kTotalSteps.key; }

Value value_at(const Value& tree, std::string_view dotted_key) {
  const size_t dot = dotted_key.find('.');
  return dot == std::string_view::npos ? tree.at(dotted_key)
                                       : value_at(tree.at(dotted_key.substr(0, dot)), dotted_key.substr(dot + 1));
}

// Threads, logging and the like come from the command. What its configs no longer set is dropped.
void take_incidental_keys(Config& config, const Config& given, bool names_configs) {
  for (const Schema::Entry& entry : config.schema().entries()) {
    if (!is_incidental(entry.key)) continue;
    if (given.is_set_by_user(*entry.option, entry.section)) {
      config.apply(entry.key, given.value(*entry.option, entry.section));
    } else if (names_configs) {
      config.replace(*entry.option, {}, entry.section);
    }
  }
}

}  // namespace

Value asked_in(const Config& config) {
  const Value tree = config.resolved(inheriting_sections());
  Value asked = Value::map();
  for (const Schema::Entry& entry : config.schema().entries()) {
    if (is_incidental(entry.key) || !config.is_set_by_user(*entry.option, entry.section)) continue;
    const bool in_file = config.value(*entry.option, entry.section).location().line > 0;
    asked[entry.key] = Value::map({{"value", value_at(tree, entry.key)}, {"in_file", in_file}});
  }
  return asked;
}

Config config_to_start_again(const std::filesystem::path& run_folder, Config given, bool names_configs) {
  if (names_configs || names_data(given, kTrainingData)) return given;
  Config config = config_from(config_schema(), config::read_yaml_file(run_folder / kRunConfigName));
  const Value asked = asked_in(given);
  for (const config::Member& key : asked.members()) config.apply(key.key, key.value.at("value"));
  take_incidental_keys(config, given, false);
  return config;
}

RunChanges::RunChanges(const Checkpoint& checkpoint, const Config& given, bool names_configs)
    : terms_(checkpoint.terms),
      stored_(config::with_secrets_from(given, config_from(config_schema(), terms_.config))),
      config_(stored_),
      asked_(terms_.asked) {
  take_incidental_keys(config_, given, names_configs);
  const Value now = asked_in(given);
  // A saved config has what the plan made of the user's keys in their place, so it is compared with the run's saved
  // one.
  const bool is_saved_config = given.get(config::kResolved);
  const Value then = is_saved_config ? asked_in(stored_) : terms_.asked;
  for (const Schema::Entry& entry : config_.schema().entries()) {
    const std::string& key = entry.key;
    if (is_incidental(key) || describes_network(key) || names_first_weights(key)) continue;
    const Value& wanted = now.at(key).at("value");
    const Value& earlier = then.at(key).at("value");
    const Value& has = stored_.value(*entry.option, entry.section);
    if (!wanted.is_null()) {
      if (wanted != earlier && wanted != has) change(entry, has.is_null() ? earlier : has, wanted);
      if (wanted != earlier) asked_[key] = now.at(key);
    } else if (names_configs && !earlier.is_null() && (is_saved_config || then.at(key).at("in_file").boolean())) {
      change(entry, earlier, {});
      std::erase_if(asked_.members(), [&](const config::Member& member) { return member.key == key; });
    }
  }
  for (const std::string& key : {option::kInit.key, option::kResumeModel.key}) {
    const Value& wanted = now.at(key).at("value");
    if (wanted.is_null() || model_name(wanted.text()) == model_name(first_model_of(stored_))) continue;
    throw Error(fmt::format("the run has a checkpoint, and did not start from '{}'", wanted.text()),
                "to start from that model, name a new run folder; to go on with the run, leave the model out");
  }
  compare_networks(given, checkpoint.model, names_configs);
  if (keys_.contains(option::kClasses.key)) check_classes(checkpoint.model);
}

void RunChanges::change(const Schema::Entry& entry, const Value& before, const Value& now) {
  const std::string line = fmt::format("{}: {}", entry.key, describe_difference(before, now));
  // A nodata value that was taken from the files may be given later, since reading them can ask for one.
  const bool settles_nodata = entry.key == "dataset.images.nodata_value" && before.text() == "file";
  // Classes may be renamed or weighted anew, so they are compared elsewhere.
  const bool chooses_task = std::ranges::any_of(
      all_tasks(), [&](const TaskPtr& task) { return task->option == entry.option && !task->has_classes; });
  if ((chooses_task || std::ranges::count(kFixedKeys, entry.key) > 0) && !settles_nodata) {
    throw Error("a run cannot go on with other inputs or outputs, but this has changed: " + line,
                fmt::format("change it back, or {}", kStartAnother));
  }
  if (entry.option == &option::kTimeLimit) {
    // Where it has become a number of steps, dropping it changes nothing.
    if (now.is_null() && !stored_.find(option::kTimeLimit)) return;
    throw Error("a run's time limit cannot be changed, since its schedule follows from it: " + line,
                "give it a length with --epochs or train.total_steps, or limit this part of it with --stop-after");
  }
  config_.apply(entry.key, now.is_null() ? Value::unquoted("~") : now);
  keys_.insert(entry.key);
  if (sets_length(entry.key)) {
    length_lines_.push_back(line);
    // The limit would keep the run from reaching a greater length.
    if (!now.is_null()) config_.replace(option::kTimeLimit, {});
  } else if (!entry.option->type().holds_paths) {
    lines_.push_back(line);
  }
}

// Compares their layers, since a network's file can change under the same name, or move.
void RunChanges::compare_networks(const Config& given, const Model& model, bool names_configs) {
  const std::optional<std::string> first_weights = stored_.find(option::kResumeModel);
  if (stored_.find(option::kInit) || (first_weights && !names_hdf5(*first_weights))) return;
  const Value now = asked_in(given);
  Config wanted(config_schema());
  bool has_other_keys = false;
  for (const Schema::Entry& entry : config_schema().entries()) {
    const Value& earlier = terms_.asked.at(entry.key).at("value");
    if (!describes_network(entry.key) || earlier.is_null()) continue;
    const bool is_dropped =
        names_configs && (terms_.asked.at(entry.key).at("in_file").boolean() || given.get(config::kResolved));
    if (!is_dropped) wanted.apply(entry.key, earlier);
    has_other_keys = has_other_keys || (is_dropped && now.find(entry.key) == nullptr);
  }
  for (const Schema::Entry& entry : config_schema().entries()) {
    if (!given.is_set_by_user(*entry.option, entry.section)) continue;
    if (describes_network(entry.key) || is_incidental(entry.key))
      wanted.apply(entry.key, given.value(*entry.option, entry.section));
    if (describes_network(entry.key) && now.at(entry.key).at("value") != terms_.asked.at(entry.key).at("value"))
      has_other_keys = true;
  }
  if (!has_other_keys && !names_configs) return;
  wanted.apply(option::kAutoencoder.key, stored_.value(option::kAutoencoder));
  const NetworkSource source = network_source(wanted);
  // A later version may build in another network of the same name.
  if (!has_other_keys && source.built_in) return;

  const int64_t bands = std::ssize(model.inputs.bands);
  const int64_t classes = model.output.task->outputs(bands, std::ssize(model.classes));
  const Value before = unrolled_layers(network_source(stored_), bands, classes);
  const Value after = unrolled_layers(source, bands, classes);
  if (before == after) return;
  write_plan(plain_layers(config_, config::with_expressions_escaped(unrolled_layers(source).value_or(after))), config_);
  std::erase_if(asked_.members(), [](const config::Member& member) { return describes_network(member.key); });
  const Value asked = asked_in(wanted);
  for (const config::Member& member : asked.members()) {
    if (describes_network(member.key)) asked_.members().push_back(member);
  }
  keys_.insert(kNetworkKey);
  lines_.push_back(fmt::format("{}: {}", kNetworkKey, describe_difference(before, after)));
}

void RunChanges::check_classes(const Model& model) const {
  const auto declared = config_.find(option::kClasses);
  using imagery::MapClass;
  if (!declared || !model.has_classes() ||
      std::ranges::equal(imagery::make_class_table(*declared), model.classes, {}, &MapClass::value, &MapClass::value)) {
    return;
  }
  throw Error("a run cannot go on with other classes, but dataset.classes has other values than it had",
              fmt::format("change them back, or {}", kStartAnother));
}

std::vector<std::string> RunChanges::lines() const {
  std::vector<std::string> all = length_lines_;
  all.insert(all.end(), lines_.begin(), lines_.end());
  return all;
}

void RunChanges::accept(Checkpoint& checkpoint, const DataFingerprints& data, const TrainingPlan& plan,
                        bool allow_changes) {
  const std::vector<std::string> of_data = describe_changes(terms_.data, data);
  lines_.insert(lines_.end(), of_data.begin(), of_data.end());
  const bool is_shortened =
      !length_lines_.empty() && plan.total_steps.value_or(INT64_MAX) < terms_.total_steps.value_or(INT64_MAX);
  const std::string list = "\n  " + join(lines(), "\n  ");
  if (!allow_changes && (!lines_.empty() || is_shortened)) {
    throw Error("the run cannot go on as it was, since these have changed:" + list,
                "add --allow-changes to go on with them, or leave --resume out to start another run");
  }
  if (any()) log::note("Changes to the run:" + list);
  adapt(checkpoint, plan.callbacks,
        std::ranges::any_of(of_data, [](const std::string& line) { return line.starts_with("validation"); }));
}

void RunChanges::adapt(Checkpoint& checkpoint, const Callbacks& callbacks, bool has_other_validation) const {
  LoopState& loop = checkpoint.loop;
  const auto kind_of_optimizer = [](const Config& config) {
    return lower_case(config::read_component(config.value(option::kOptimizer), "optimizer").name);
  };
  if (kind_of_optimizer(config_) != kind_of_optimizer(stored_)) checkpoint.optimizer.clear();
  if (keys_.contains(option::kKeep.key)) loop.average.clear();
  if (keys_.contains(option::kMetrics.key)) loop.tallies.clear();
  if (keys_.contains(option::kCallbacks.key)) carry_memories_over(callbacks, loop.steering);
  const auto moves_split = [](const std::string& key) {
    return key == option::kSeed.key || key == option::kValidationShare.key || key == option::kFolds.key ||
           key == option::kFold.key || key == option::kSplitMethod.key;
  };
  // A checkpoint that knows its ground has kept the split off it.
  if (checkpoint.model.trained_ground.digests.empty() && config_.get(option::kValidateFromTraining) &&
      std::ranges::any_of(keys_, moves_split)) {
    log::warning("other ground is now held out, on which the run has trained, so its validation scores are too good");
  }
  if (has_other_validation || keys_.contains(option::kLoss.key)) {
    loop.forget_validations();
    for (CallbackMemory& memory : loop.steering.memories) memory = {.owner = memory.owner, .table = memory.table};
  }
}

}  // namespace delta::ml
