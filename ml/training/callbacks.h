// train.callbacks: rules that watch a run's figures and steer it, with the names and arguments that Keras gives them.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"
#include "ml/networks/weights.h"
#include "ml/training/metrics.h"
#include "ml/training/observer.h"

namespace delta::ml {

struct CallbackKind;

struct Callback {
  const CallbackKind* kind;
  config::Config arguments;
  config::Location location;
  // Set by fit_callbacks(): which way the figure that it monitors improves, and all figures of the run.
  bool higher_is_better = false;
  std::set<std::string> columns;
};

using Callbacks = std::vector<Callback>;

// All that one callback remembers.
struct CallbackMemory {
  std::string owner;  // its kind, and what it monitors or writes
  std::optional<double> best;
  int64_t waited = 0;
  int64_t cooldown = 0;
  Weights best_weights;
  std::optional<std::string> table;
};

struct TrainableChange {
  std::string layer;
  bool trainable = true;
};

// What the callbacks have done to the run so far.
struct Steering {
  std::vector<CallbackMemory> memories;  // by callback
  // The rate is this, or else the schedule's, times the factor.
  std::optional<double> fixed_rate;
  double rate_factor = 1;
  std::vector<TrainableChange> trainable_changes;
  bool stopped = false;
  Weights final_weights;  // if they are not the last
};

// What callbacks see of the run.
struct CallbackEvent {
  enum class Kind { before_epoch, after_step, after_row };
  Kind kind{};
  int64_t epoch = 0;  // from 1
  int64_t step = 0;   // steps done
  bool ends_epoch = false;
  double scheduled_rate = 0;
  Figures figures;
  std::function<Weights()> weights;
  std::span<TrainingObserver* const> observers;  // who write their files
};

Callbacks read_callbacks(const config::Value& value);
std::vector<config::NamedSchema> callback_schemas();
std::string describe(const Callbacks& callbacks);

// A column of metrics.csv that callbacks can read.
struct FigureColumn {
  std::string name;
  bool higher_is_better = false;
  bool is_of_validation = false;
};

// Checks what they monitor and where they write, and warns of those that lack their validation.
void fit_callbacks(Callbacks& callbacks, const std::vector<FigureColumn>& columns, bool has_validation);

// The files, or patterns of files, that they write.
std::vector<std::filesystem::path> outputs_of(const Callbacks& callbacks);

bool reads_validation(const Callbacks& callbacks);

// What the SetTrainable callbacks will do. An error in `visit` gets the callback's place.
void for_each_trainable_change(const Callbacks& callbacks, const std::function<void(const TrainableChange&)>& visit);

// For a run that goes on with other callbacks: each gets the memory of an earlier one with the same `owner`, and the
// run no longer counts as stopped.
void carry_memories_over(const Callbacks& callbacks, Steering& steering);

void run_callbacks(const Callbacks& callbacks, const CallbackEvent& event, Steering& steering);

}  // namespace delta::ml
