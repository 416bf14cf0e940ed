#include "ml/training/callbacks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/component.h"
#include "config/json_schema.h"
#include "config/text_file.h"

namespace delta::ml {

using config::Option;

struct Turn {
  const Callback& callback;
  const Moment& moment;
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
  void (*act)(const Turn&);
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

void say(const Turn& turn, const std::string& text) {
  const bool is_quiet = turn.get(kVerbose) == "0" || turn.get(kVerbose) == "false";
  (is_quiet ? log::verbose : log::note)(fmt::format("epoch {}: {}", turn.moment.epoch, text));
}

std::optional<double> monitored(const Turn& turn) {
  const auto found = turn.moment.figures.find(turn.get(kMonitor));
  return found == turn.moment.figures.end() ? std::nullopt : std::optional(found->second);
}

// Figures of training are judged after each epoch, and those of validation whenever there is one.
std::optional<double> figure_to_judge(const Turn& turn) {
  if (turn.moment.kind != Moment::Kind::after_row) return std::nullopt;
  return turn.moment.ends_epoch || turn.get(kMonitor).starts_with("val_") ? monitored(turn) : std::nullopt;
}

bool beats(const Turn& turn, double figure, std::optional<double> other, double margin) {
  return !other || (turn.callback.higher_is_better ? figure - *other : *other - figure) > margin;
}

void stop_early(const Turn& turn) {
  const std::optional<double> figure = figure_to_judge(turn);
  if (!figure || turn.moment.epoch <= turn.get(kStartFrom)) return;
  CallbackMemory& memory = turn.memory;
  const double margin = std::abs(turn.get(kStopDelta));
  ++memory.waited;
  if (beats(turn, *figure, memory.best, margin)) {
    memory.best = figure;
    if (turn.get(kRestoreBest)) memory.best_weights = turn.moment.weights();
    if (beats(turn, *figure, turn.callback.arguments.find(kBaseline), margin)) memory.waited = 0;
    say(turn, fmt::format("{} is at its best, {:.5g}", turn.get(kMonitor), *figure));
  }
  if (memory.waited < std::max<int64_t>(turn.get(kStopPatience), 1) || turn.moment.epoch == 1) return;
  turn.steering.stopped = true;
  turn.steering.final_weights = memory.best_weights;
  log::note(fmt::format("Stopping after epoch {}, since {} has not improved{} [train.callbacks]", turn.moment.epoch,
                        turn.get(kMonitor), turn.get(kRestoreBest) ? ", and restoring its best weights" : ""));
}

void lower_rate_on_plateau(const Turn& turn) {
  const std::optional<double> figure = figure_to_judge(turn);
  if (!figure) return;
  CallbackMemory& memory = turn.memory;
  if (memory.cooldown > 0) {
    --memory.cooldown;
    memory.waited = 0;
  }
  if (beats(turn, *figure, memory.best, turn.get(kPlateauDelta))) {
    memory.best = figure;
    memory.waited = 0;
    return;
  }
  if (memory.cooldown > 0 || ++memory.waited < turn.get(kPlateauPatience)) return;
  const double rate = turn.steering.fixed_rate.value_or(turn.moment.scheduled_rate) * turn.steering.rate_factor;
  if (rate <= turn.get(kLeastRate)) return;
  const double lower = std::max(rate * turn.get(kFactor), turn.get(kLeastRate));
  turn.steering.rate_factor *= lower / rate;
  memory.cooldown = turn.get(kCooldown);
  memory.waited = 0;
  say(turn, fmt::format("lowering the learning rate to {:.4g}", lower));
}

void save_checkpoint(const Turn& turn) {
  const Moment& moment = turn.moment;
  const int64_t every = turn.get(kSaveEvery);
  const bool is_due = every > 0 ? moment.kind == Moment::Kind::after_step && moment.step % every == 0
                                : moment.kind == Moment::Kind::after_row && moment.ends_epoch;
  if (!is_due) return;
  const std::optional<std::string> path = fill_in(turn.get(kFilePattern), moment.epoch, moment.figures);
  if (!path) return;
  if (turn.get(kBestOnly)) {
    const std::optional<double> figure = monitored(turn);
    if (!turn.memory.best) turn.memory.best = turn.callback.arguments.find(kFirstBest);
    if (!figure || !beats(turn, *figure, turn.memory.best, 0)) return;
    turn.memory.best = figure;
  }
  tell(moment.observers, &TrainingObserver::on_model_wanted, *path);
  say(turn, "saved " + *path);
}

// Keras's table: epochs count from 0, and the columns are sorted.
void log_to_csv(const Turn& turn) {
  const std::string path = turn.get(kFileName);
  // At the first moment, so that every checkpoint has the rows that were there before the run.
  if (!turn.memory.table) {
    turn.memory.table = turn.get(kAppend) && path_exists(path) ? config::read_text_file(path, "log") : "";
  }
  if (turn.moment.kind != Moment::Kind::after_row || !turn.moment.ends_epoch) return;
  const std::string separator = turn.get(kSeparator);
  std::string& table = *turn.memory.table;
  std::vector<std::string> names = {"epoch"};
  std::vector<std::string> cells = {std::to_string(turn.moment.epoch - 1)};
  for (const std::string& name : turn.callback.columns) {
    names.push_back(csv_cell(name, separator));
    cells.push_back(turn.moment.figures.contains(name) ? fmt::format("{:.8g}", turn.moment.figures.at(name)) : "NA");
  }
  if (table.empty()) table = join(names, separator) + "\n";
  table += join(cells, separator) + "\n";
  tell(turn.moment.observers, &TrainingObserver::on_file_wanted, path, table);
}

void change_trainable(const Turn& turn) {
  if (turn.moment.kind != Moment::Kind::before_epoch || turn.moment.epoch != turn.get(kEpoch)) return;
  turn.steering.trainable_changes.push_back({turn.get(kLayerName), turn.get(kTrainable)});
  if (const std::optional<double> rate = turn.callback.arguments.find(kNewRate)) {
    turn.steering.fixed_rate = rate;
    turn.steering.rate_factor = 1;
  }
  log::note(fmt::format("epoch {}: '{}' is {} from now on", turn.moment.epoch, turn.get(kLayerName),
                        turn.get(kTrainable) ? "trained" : "frozen"));
}

// The first `start_epoch` epochs keep their rate.
void decay_rate(const Turn& turn) {
  if (turn.moment.kind != Moment::Kind::before_epoch || turn.moment.epoch <= turn.get(kStartEpoch)) return;
  turn.steering.rate_factor *= turn.get(kMultiplier);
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
      {"TerminateOnNaN", {}, [](const Turn&) {}},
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
    std::vector<std::string> names;
    for (const FigureColumn& each : columns) names.push_back(each.name);
    throw Error(fmt::format("it monitors '{}', which this run does not compute", name), suggest_name(name, names));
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
  std::vector<std::string> names;
  for (const Callback& callback : callbacks) names.push_back(callback.kind->name);
  return join(names);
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

void hand_over(const Callbacks& callbacks, Steering& steering) {
  std::vector<CallbackMemory> earlier = std::exchange(steering.memories, {});
  for (const Callback& callback : callbacks) {
    CallbackMemory& memory = steering.memories.emplace_back(CallbackMemory{owner_name(callback)});
    const auto like = std::ranges::find(earlier, memory.owner, &CallbackMemory::owner);
    if (like != earlier.end()) memory = std::exchange(*like, {});
  }
  steering.stopped = false;
  steering.final_weights.clear();
}

void run_callbacks(const Callbacks& callbacks, const Moment& moment, Steering& steering) {
  if (steering.memories.size() != callbacks.size()) hand_over(callbacks, steering);
  for (size_t index = 0; index < callbacks.size(); ++index) {
    callbacks[index].kind->act({callbacks[index], moment, steering.memories[index], steering});
  }
}

}  // namespace delta::ml
