#include "ml/training/callbacks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/collect.h"
#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/component.h"
#include "config/json_schema.h"

namespace delta::ml {

using config::Option;

struct CallbackCall {
  const Callback& callback;
  const CallbackEvent& event;
  CallbackMemory& memory;
  Steering& steering;

  template <class T>
  T get(const Option<T>& argument) const {
    return callback.arguments.get(argument);
  }
};

struct CallbackKind {
  std::string name;
  config::Schema arguments;
  void (*act)(const CallbackCall&);
};

namespace {

const Option<std::string> kMonitor(config::text(), {.key = "monitor", .default_value = "val_loss"});
const Option<std::string> kMode(config::one_of({"auto", "min", "max"}), {.key = "mode", .default_value = "auto"});
const Option<std::string> kVerbose(config::one_of({"0", "1", "2", "false", "true"}),
                                   {.key = "verbose", .default_value = 0});
const Option<double> kStopDelta(config::number(), {.key = "min_delta", .default_value = 0});
const Option<int64_t> kStopPatience(config::integer(0), {.key = "patience", .default_value = 0});
const Option<double> kBaseline(config::number(), {.key = "baseline"});
const Option<bool> kRestoreBest(config::boolean(), {.key = "restore_best_weights", .default_value = false});
const Option<int64_t> kStartFrom(config::integer(0), {.key = "start_from_epoch", .default_value = 0});
const Option<double> kFactor(config::number(config::kBelowOne), {.key = "factor", .default_value = 0.1});
const Option<double> kPlateauDelta(config::number(), {.key = "min_delta", .default_value = 1e-4});
const Option<int64_t> kPlateauPatience(config::integer(0), {.key = "patience", .default_value = 10});
const Option<int64_t> kCooldown(config::integer(0), {.key = "cooldown", .default_value = 0});
const Option<double> kLeastRate(config::number(config::kNotNegative), {.key = "min_lr", .default_value = 0});
const Option<std::string> kFilePattern(config::text(), {.key = "filepath", .required = true});
const Option<bool> kBestOnly(config::boolean(), {.key = "save_best_only", .default_value = false});
const Option<bool> kWeightsOnly(config::boolean(), {.key = "save_weights_only", .default_value = false});
const Option<double> kFirstBest(config::number(), {.key = "initial_value_threshold"});
// 0 stands for each epoch.
const Option<int64_t> kSaveEvery({{"'epoch' or a number of steps"},
                                  [](const config::Value& value) {
                                    return value.text() == "epoch" ? 0 : config::integer(1).read(value);
                                  }},
                                 {.key = "save_freq", .default_value = "epoch"});
const Option<std::string> kFileName(config::text(), {.key = "filename", .required = true});
const Option<std::string> kSeparator(config::text(), {.key = "separator", .default_value = ","});
const Option<bool> kAppend(config::boolean(), {.key = "append", .default_value = false});
const Option<std::string> kLayerName(config::text(), {.key = "layer_name", .required = true});
const Option<int64_t> kEpoch(config::integer(1), {.key = "epoch", .required = true});
const Option<bool> kTrainable(config::boolean(), {.key = "trainable", .default_value = true});
const Option<double> kNewRate(config::number(config::kPositive), {.key = "learning_rate"});
const Option<int64_t> kStartEpoch(config::integer(0), {.key = "start_epoch", .default_value = 10});
const Option<double> kMultiplier(config::number(config::kPositive), {.key = "multiplier", .default_value = 0.95});

// Fills in fields such as {epoch:02d} and {val_loss:.2f}, as Python would. Unset if one is not among the figures.
std::optional<std::string> fill_in(const std::string& pattern, int64_t epoch, const Figures& figures) {
  std::string filled;
  size_t done = 0;
  for (size_t open = pattern.find('{'); open != std::string::npos; open = pattern.find('{', done)) {
    const size_t close = pattern.find('}', open);
    if (close == std::string::npos) throw Error(fmt::format("'{}' has a '{{' without its '}}'", pattern));
    const std::string field = pattern.substr(open + 1, close - open - 1);
    const std::string name = field.substr(0, field.find(':'));
    if (name != "epoch" && !figures.contains(name)) return std::nullopt;
    const std::string format = "{" + field.substr(name.size()) + "}";
    filled += pattern.substr(done, open - done);
    try {
      // A width of billions would be filled.
      if (std::ranges::count_if(format, [](unsigned char letter) { return std::isdigit(letter) != 0; }) > 4)
        throw fmt::format_error("too wide");
      filled += name == "epoch" ? fmt::format(fmt::runtime(format), epoch)
                                : fmt::format(fmt::runtime(format), figures.at(name));
    } catch (const fmt::format_error&) {
      throw Error(fmt::format("'{{{}}}' is no valid field", field),
                  "write, for example, {epoch:02d} or {val_loss:.3f}");
    }
    done = close + 1;
  }
  return filled + pattern.substr(done);
}

void say(const CallbackCall& call, const std::string& text) {
  const bool is_quiet = call.get(kVerbose) == "0" || call.get(kVerbose) == "false";
  (is_quiet ? log::verbose : log::note)(fmt::format("epoch {}: {}", call.event.epoch, text));
}

std::optional<double> monitored(const CallbackCall& call) {
  const auto found = call.event.figures.find(call.get(kMonitor));
  return found == call.event.figures.end() ? std::nullopt : std::optional(found->second);
}

// Figures of training are judged after each epoch, and those of validation whenever there is one.
std::optional<double> figure_to_judge(const CallbackCall& call) {
  if (call.event.kind != CallbackEvent::Kind::after_row) return std::nullopt;
  return call.event.ends_epoch || call.get(kMonitor).starts_with("val_") ? monitored(call) : std::nullopt;
}

bool beats(const CallbackCall& call, double figure, std::optional<double> other, double margin) {
  return !other || (call.callback.higher_is_better ? figure - *other : *other - figure) > margin;
}

void stop_early(const CallbackCall& call) {
  const std::optional<double> figure = figure_to_judge(call);
  if (!figure || call.event.epoch <= call.get(kStartFrom)) return;
  CallbackMemory& memory = call.memory;
  const double margin = std::abs(call.get(kStopDelta));
  ++memory.waited;
  if (beats(call, *figure, memory.best, margin)) {
    memory.best = figure;
    if (call.get(kRestoreBest)) memory.best_weights = call.event.weights();
    if (beats(call, *figure, call.callback.arguments.find(kBaseline), margin)) memory.waited = 0;
    say(call, fmt::format("{} is at its best, {:.5g}", call.get(kMonitor), *figure));
  }
  if (memory.waited < std::max<int64_t>(call.get(kStopPatience), 1) || call.event.epoch == 1) return;
  call.steering.stopped = true;
  call.steering.final_weights = memory.best_weights;
  log::note(fmt::format("Stopping after epoch {}, since {} has not improved{} [train.callbacks]", call.event.epoch,
                        call.get(kMonitor), call.get(kRestoreBest) ? ", and restoring its best weights" : ""));
}

void lower_rate_on_plateau(const CallbackCall& call) {
  const std::optional<double> figure = figure_to_judge(call);
  if (!figure) return;
  CallbackMemory& memory = call.memory;
  if (memory.cooldown > 0) {
    --memory.cooldown;
    memory.waited = 0;
  }
  if (beats(call, *figure, memory.best, call.get(kPlateauDelta))) {
    memory.best = figure;
    memory.waited = 0;
    return;
  }
  if (memory.cooldown > 0 || ++memory.waited < call.get(kPlateauPatience)) return;
  const double rate = call.steering.fixed_rate.value_or(call.event.scheduled_rate) * call.steering.rate_factor;
  if (rate <= call.get(kLeastRate)) return;
  const double lower = std::max(rate * call.get(kFactor), call.get(kLeastRate));
  call.steering.rate_factor *= lower / rate;
  memory.cooldown = call.get(kCooldown);
  memory.waited = 0;
  say(call, fmt::format("lowering the learning rate to {:.4g}", lower));
}

void save_checkpoint(const CallbackCall& call) {
  const CallbackEvent& event = call.event;
  const int64_t every = call.get(kSaveEvery);
  const bool is_due = every > 0 ? event.kind == CallbackEvent::Kind::after_step && event.step % every == 0
                                : event.kind == CallbackEvent::Kind::after_row && event.ends_epoch;
  if (!is_due) return;
  const std::optional<std::string> path = fill_in(call.get(kFilePattern), event.epoch, event.figures);
  if (!path) return;
  if (call.get(kBestOnly)) {
    const std::optional<double> figure = monitored(call);
    if (!call.memory.best) call.memory.best = call.callback.arguments.find(kFirstBest);
    if (!figure || !beats(call, *figure, call.memory.best, 0)) return;
    call.memory.best = figure;
  }
  tell(event.observers, &TrainingObserver::on_model_wanted, *path);
  say(call, "saved " + *path);
}

// Keras's table: epochs count from 0, and the columns are sorted.
void log_to_csv(const CallbackCall& call) {
  const std::string path = call.get(kFileName);
  // At the first call, so that every checkpoint has the rows that were there before the run.
  if (!call.memory.table) {
    call.memory.table = call.get(kAppend) && path_exists(path) ? read_text_file(path, "log") : "";
  }
  if (call.event.kind != CallbackEvent::Kind::after_row || !call.event.ends_epoch) return;
  const std::string separator = call.get(kSeparator);
  std::string& table = *call.memory.table;
  std::vector<std::string> names = {"epoch"};
  std::vector<std::string> cells = {std::to_string(call.event.epoch - 1)};
  for (const std::string& name : call.callback.columns) {
    names.push_back(csv_cell(name, separator));
    cells.push_back(call.event.figures.contains(name) ? fmt::format("{:.8g}", call.event.figures.at(name)) : "NA");
  }
  if (table.empty()) table = join(names, separator) + "\n";
  table += join(cells, separator) + "\n";
  tell(call.event.observers, &TrainingObserver::on_file_wanted, path, table);
}

void change_trainable(const CallbackCall& call) {
  if (call.event.kind != CallbackEvent::Kind::before_epoch || call.event.epoch != call.get(kEpoch)) return;
  call.steering.trainable_changes.push_back({call.get(kLayerName), call.get(kTrainable)});
  if (const std::optional<double> rate = call.callback.arguments.find(kNewRate)) {
    call.steering.fixed_rate = rate;
    call.steering.rate_factor = 1;
  }
  log::note(fmt::format("epoch {}: '{}' is {} from now on", call.event.epoch, call.get(kLayerName),
                        call.get(kTrainable) ? "trained" : "frozen"));
}

// The first `start_epoch` epochs keep their rate.
void decay_rate(const CallbackCall& call) {
  if (call.event.kind != CallbackEvent::Kind::before_epoch || call.event.epoch <= call.get(kStartEpoch)) return;
  call.steering.rate_factor *= call.get(kMultiplier);
}

const std::vector<CallbackKind>& callback_kinds() {
  static const std::vector<CallbackKind> kinds = {
      {"EarlyStopping",
       {&kMonitor, &kMode, &kVerbose, &kStopDelta, &kStopPatience, &kBaseline, &kRestoreBest, &kStartFrom},
       stop_early},
      {"ReduceLROnPlateau",
       {&kMonitor, &kMode, &kVerbose, &kFactor, &kPlateauDelta, &kPlateauPatience, &kCooldown, &kLeastRate},
       lower_rate_on_plateau},
      {"ModelCheckpoint",
       {&kFilePattern, &kMonitor, &kMode, &kVerbose, &kBestOnly, &kWeightsOnly, &kSaveEvery, &kFirstBest},
       save_checkpoint},
      {"CSVLogger", {&kFileName, &kSeparator, &kAppend}, log_to_csv},
      // The loop does this in any case.
      {"TerminateOnNaN", {}, [](const CallbackCall&) {}},
      {"SetTrainable", {&kLayerName, &kEpoch, &kTrainable, &kNewRate}, change_trainable},
      {"ExponentialLRScheduler", {&kStartEpoch, &kMultiplier}, decay_rate}};
  return kinds;
}

bool monitors(const Callback& callback) {
  if (callback.kind->act == save_checkpoint) return callback.arguments.get(kBestOnly);
  return callback.kind->act == stop_early || callback.kind->act == lower_rate_on_plateau;
}

bool monitors_validation(const Callback& callback) {
  return monitors(callback) && callback.arguments.get(kMonitor).starts_with("val_");
}

std::string owner_name(const Callback& callback) {
  if (callback.kind->act == log_to_csv) return callback.kind->name + " " + callback.arguments.get(kFileName);
  return callback.kind->name + (monitors(callback) ? " " + callback.arguments.get(kMonitor) : "");
}

void fit_monitor(Callback& callback, const std::vector<FigureColumn>& columns) {
  const std::string name = callback.arguments.get(kMonitor);
  const auto column = std::ranges::find(columns, name, &FigureColumn::name);
  if (column == columns.end()) {
    throw Error(fmt::format("it monitors '{}', which this run does not compute", name),
                suggest_name(name, collect(columns, &FigureColumn::name)));
  }
  const std::string mode = callback.arguments.get(kMode);
  callback.higher_is_better = mode == "auto" ? column->higher_is_better : mode == "max";
}

void check_checkpoints(const Callback& callback) {
  const bool by_steps = callback.arguments.get(kSaveEvery) > 0;
  if (by_steps && monitors_validation(callback)) {
    throw Error("it saves between validations, but monitors one", "monitor 'loss', or leave save_freq out");
  }
  Figures figures;
  for (const std::string& name : callback.columns) {
    if (!by_steps || !name.starts_with("val_")) figures[name] = 0;
  }
  const std::optional<std::string> path = fill_in(callback.arguments.get(kFilePattern), 1, figures);
  if (!path) {
    throw Error("its filepath has a field that is not known when it saves", "use epoch, or a figure such as loss");
  }
  check_output(*path, true);
  if (callback.arguments.get(kWeightsOnly)) {
    log::note(
        "ModelCheckpoint's save_weights_only has no effect: a whole model is saved, which also serves as weights");
  }
}

}  // namespace

Callbacks read_callbacks(const config::Value& value) {
  Callbacks callbacks;
  for (const config::Value& item : value.is_list() || value.is_null() ? value.items() : std::vector{value}) {
    const config::Component component = config::read_component(item, "callback");
    const CallbackKind& kind = config::look_up(component, callback_kinds(), "callback");
    callbacks.push_back({&kind, config::read_arguments(component, kind.arguments), component.location});
  }
  return callbacks;
}

std::vector<config::NamedSchema> callback_schemas() { return config::named_schemas(callback_kinds()); }

std::string describe(const Callbacks& callbacks) {
  return join(collect(callbacks, [](const Callback& callback) { return callback.kind->name; }));
}

void fit_callbacks(Callbacks& callbacks, const std::vector<FigureColumn>& columns, bool has_validation) {
  for (Callback& callback : callbacks) {
    for (const FigureColumn& column : columns) {
      if (has_validation || !column.is_of_validation) callback.columns.insert(column.name);
    }
    try {
      if (monitors(callback)) fit_monitor(callback, columns);
      if (callback.kind->act == save_checkpoint) check_checkpoints(callback);
      if (callback.kind->act == log_to_csv) check_output(callback.arguments.get(kFileName), true);
    } catch (const Error& error) {
      throw callback.location.error(callback.kind->name + ": " + error.what(), error.hint());
    }
    if (!has_validation && monitors_validation(callback)) {
      log::warning(fmt::format("{} has no effect, since it monitors {} and there is no validation", callback.kind->name,
                               callback.arguments.get(kMonitor)),
                   "set train.validation, or monitor 'loss'");
    }
  }
}

std::vector<std::filesystem::path> outputs_of(const Callbacks& callbacks) {
  std::vector<std::filesystem::path> outputs;
  for (const Callback& callback : callbacks) {
    if (callback.kind->act == save_checkpoint) outputs.emplace_back(callback.arguments.get(kFilePattern));
    if (callback.kind->act == log_to_csv) outputs.emplace_back(callback.arguments.get(kFileName));
  }
  return outputs;
}

bool reads_validation(const Callbacks& callbacks) {
  return std::ranges::any_of(callbacks, [](const Callback& callback) {
    return monitors_validation(callback) || (callback.kind->act == save_checkpoint &&
                                             callback.arguments.get(kFilePattern).find("{val_") != std::string::npos);
  });
}

void for_each_trainable_change(const Callbacks& callbacks, const std::function<void(const TrainableChange&)>& visit) {
  for (const Callback& callback : callbacks) {
    if (callback.kind->act != change_trainable) continue;
    try {
      visit({callback.arguments.get(kLayerName), callback.arguments.get(kTrainable)});
    } catch (const Error& error) {
      throw callback.location.error(callback.kind->name + ": " + error.what(), error.hint());
    }
  }
}

void carry_memories_over(const Callbacks& callbacks, Steering& steering) {
  std::vector<CallbackMemory> earlier = std::exchange(steering.memories, {});
  for (const Callback& callback : callbacks) {
    CallbackMemory& memory = steering.memories.emplace_back(CallbackMemory{owner_name(callback)});
    const auto same = std::ranges::find(earlier, memory.owner, &CallbackMemory::owner);
    if (same != earlier.end()) memory = std::exchange(*same, {});
  }
  steering.stopped = false;
  steering.final_weights.clear();
}

void run_callbacks(const Callbacks& callbacks, const CallbackEvent& event, Steering& steering) {
  if (steering.memories.size() != callbacks.size()) carry_memories_over(callbacks, steering);
  for (size_t index = 0; index < callbacks.size(); ++index) {
    callbacks[index].kind->act({callbacks[index], event, steering.memories[index], steering});
  }
}

}  // namespace delta::ml
