#include "workflows/training/run.h"

#include <fmt/core.h>

#include <utility>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/version.h"
#include "base/wording.h"
#include "config/layers/includes.h"
#include "config/secrets.h"
#include "formats/model_file.h"
#include "imagery/gdal/input_changes.h"
#include "ml/metrics/score_report.h"
#include "runs/checkpoints/checkpoint_files.h"
#include "runs/config/options.h"
#include "runs/folder/backups.h"
#include "runs/folder/run_files.h"
#include "runs/folder/split_table.h"
#include "workflows/training/model_copy.h"
#include "workflows/training/repetition.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

Run::Clock::duration duration_of(double seconds) {
  // A century is as good as never, and still fits the clock.
  return std::chrono::duration_cast<Run::Clock::duration>(std::chrono::duration<double>(std::min(seconds, 3e9)));
}

std::optional<Pacer> make_pacer(const Plan& plan, const Datasets& data, int64_t steps_done) {
  if (!plan.time_limit) return std::nullopt;
  const double validation = data.validation ? scoring_cost(plan, *data.validation) : 0;
  const double test = data.test ? scoring_cost(plan, *data.test) : 0;
  return Pacer(*plan.time_limit, data.validation ? validation / static_cast<double>(plan.validate_every) : 0,
               (plan.keep == Keep::average ? 2 : 1) * validation + test, steps_done);
}

void explain_overrun(double time_limit, double seconds) {
  if (seconds < 1.1 * time_limit + 2) return;
  log::warning(
      fmt::format("the run took {}, which is over its limit of {}", format_duration(seconds),
                  format_duration(time_limit)),
      "the length is fixed from the speed of the first steps; check whether other work was slowing the machine");
}

void calibrate(Model& model, const Validated& validated) {
  if (!validated.calibration) {
    return log::note("The confidence is not calibrated, as too few validation pixels are wrong [train.calibrate]");
  }
  const Calibration& fitted = *validated.calibration;
  apply_temperature(model, fitted.temperature);
  log::note(fmt::format(
      "Calibrated with temperature {:.2f}: mean confidence {:.3f} in place of {:.3f}, for a validation accuracy of "
      "{:.3f} [train.calibrate]",
      fitted.temperature, fitted.confidence_after, fitted.confidence_before,
      validated.scoring.figures.at("val_accuracy")));
}

// A device's name has its threads after a comma, and those make no difference.
void warn_if_arithmetic_differs(const RunStart& before, const RunStart& now) {
  const auto kind_of = [](const RunStart& start) { return start.device.substr(0, start.device.find(',')); };
  if (before.version == now.version && kind_of(before) == kind_of(now)) return;
  log::note(fmt::format("The run was on {} with delta {} before, so it goes on equally only to rounding", before.device,
                        before.version));
}

}  // namespace

Run::Run(Parts parts)
    : parts_(std::move(parts)),
      step_(parts_.engine, plan().recipe, plan().images, plan().sampling.seed),
      first_network_(plan().recipe.network),
      fingerprints_(fingerprints_of(parts_.prepared.data)),
      time_limit_(plan().time_limit),
      clock_start_(parts_.began) {}

TrainingResult Run::start(ClaimedFolder folder) {
  step_.initialise();
  open_folder(std::move(folder), {});
  return run_to_the_end();
}

TrainingResult Run::resume(Resumption found, std::vector<std::string> changes) {
  restore(std::move(found.checkpoint.value()));
  first_step_ = state_.step;
  clock_start_ -= duration_of(state_.seconds);
  log::note(fmt::format("Resuming after step {} from {}", format_count(state_.step), found.checkpoint_file.string()));
  const bool is_on_disk = changes.empty() && found.folder.record;
  open_folder(std::move(found.folder), std::move(changes));
  if (!is_on_disk) save_checkpoint();
  return run_to_the_end();
}

Model Run::model_with(Weights weights) const {
  const Dataset& training = parts_.prepared.data.training;
  return {plan().recipe.network,  training.inputs,    training.classes,
          plan().images.extent(), std::move(weights), output_of(plan().recipe)};
}

Validation Run::score(const Dataset& dataset, const char* title) {
  const std::optional<Dataset>& test = parts_.prepared.data.test;
  const bool is_test = test && &dataset == &*test;
  followers_.begin_scoring(is_test);
  return validate(parts_.engine, model_with({}), plan().recipe, dataset, title,
                  !is_test && parts_.config.get(option::kCalibrate));
}

TrainingLoop Run::make_loop(std::function<void()> after_step) {
  const Datasets& data = parts_.prepared.data;
  const auto write = [this](const fs::path& path, std::string_view bytes) {
    folder_->check_still_ours();
    write_keeping_backup(path, bytes, folder_->claim());
  };
  const auto save = [this, write](const fs::path& path) {
    const Model model = model_with(step_.weights());
    check_finite(model.weights, state_.step);
    write(path, encode_model(model, path));
  };
  return TrainingLoop({parts_.config, plan(), data.training, step_, followers_, state_,
                       [this, &data] { return score(*data.validation, "validating"); }, save, write,
                       std::move(after_step), make_pacer(plan(), data, state_.step), clock_start_});
}

void Run::restore(Checkpoint checkpoint) {
  state_ = std::move(checkpoint.loop);
  plan().recipe.network = first_network_;
  for (const TrainableChange& change : state_.steering.trainable_changes) {
    set_trainable(plan().recipe.network, change.layer, change.trainable);
  }
  if (step_.restore(plan().recipe, checkpoint.model.weights, checkpoint.optimizer)) return;
  log::note("The optimizer starts afresh, since it keeps other values than it did");
  state_.optimizer_started_at = state_.step;
}

void Run::open_folder(ClaimedFolder folder, std::vector<std::string> changes) {
  throw_if_interrupted();
  const TrainingRequest& request = parts_.request;
  folder_.emplace(std::move(folder), request);
  report_.emplace(folder_->path());
  RunRecord& record = folder_->record();
  if (!request.configs.empty() && (record.starts.empty() || request.configs.back().filename() != kRunConfigName)) {
    record.configs = request.configs;
    record.settings = parts_.config.value(config::kSettings);
  }
  record.settings = config::with_secret_settings_hidden(record.settings, parts_.config.resolved());
  const RunStart start{
      time_now(),        state_.step, program_version(), parts_.engine.description(), thread_count(parts_.config),
      std::move(changes)};
  if (!record.starts.empty() && state_.step > 0) warn_if_arithmetic_differs(record.starts.back(), start);
  record.starts.push_back(start);
  record.status = RunStatus::running;
  record.error.clear();
  record.finished.clear();
  record.test.reset();
  if (state_.step == 0) {
    const fs::path first_model = first_model_of(parts_.config);
    record.first_model = first_model.empty() ? "" : identity_of(first_model).string();
    record.first_weights = fingerprint_of_first_weights(first_network_);
  }
  record.network = parts_.prepared.source.name;
  record.parameters = plan().shape.parameters();
  record.classes = parts_.prepared.data.training.classes;
  if (const Units* units = plan().recipe.objective.task->units()) record.quantity = units->name;
  record.data = summarise(parts_.prepared.data);
  record.steps_per_epoch = plan().steps_per_epoch;
  name_columns(plan().recipe, state_);
  publish();
  if (const Datasets& data = parts_.prepared.data; data.is_held_out)
    write_file(folder_->path() / kSplitFileName, split_table(*data.validation));
  if (request.on_run_folder) request.on_run_folder(folder_->path());
  tracking_.emplace(parts_.config, folder_->path());
  checkpoints_.emplace(folder_->path(), checkpoint_settings(parts_.config),
                       [&request, first = state_.step](const CheckpointFile& saved) {
                         log::verbose("saved " + saved.path.string());
                         if (saved.step > first && request.on_progress_saved) request.on_progress_saved();
                       });
}

void Run::publish() {
  state_.seconds = std::chrono::duration<double>(Clock::now() - clock_start_).count();
  folder_->record().total_steps = plan().total_steps;
  folder_->publish(resolved_config(parts_.config), state_);
  if (tracking_) tracking_->refresh();
  if (folder_->record().status != RunStatus::running) return report_->write();
  report_->refresh([this] { return samples_of(model_with(step_.weights()), state_.step); });
}

// The test data stays unseen until training is over.
SamplePictures Run::samples_of(const Model& model, int64_t step, bool has_tested) const {
  const Datasets& data = parts_.prepared.data;
  // A batch may fill a GPU, and the samples are few.
  const Engine host(parts_.engine.backends().front());
  if (data.validation) return draw_samples(host, model, *data.validation, step, "validation");
  if (has_tested) return draw_samples(host, model, *data.test, step, "test");
  return draw_samples(host, model, data.training, step, "training");
}

Checkpoint Run::take_checkpoint() {
  imagery::check_inputs_unchanged(imagery::Servers::not_asked);
  state_.seconds = std::chrono::duration<double>(Clock::now() - clock_start_).count();
  Model model = model_with(step_.weights());
  check_finite(model.weights, state_.step);
  return {std::move(model),
          step_.optimizer_state(),
          state_,
          {resolved_config(parts_.config), config::with_secrets_hidden(parts_.asked), fingerprints_,
           parts_.prepared.source.name, plan().total_steps}};
}

void Run::save_checkpoint() {
  // So that no more than one copy of the state waits in memory.
  checkpoints_->wait();
  folder_->check_still_ours();
  checkpoints_->save(take_checkpoint());
}

void Run::after_step() {
  // Only after a step, so that every start gets somewhere.
  if (const auto limit = parts_.config.find(option::kStopAfter); limit && !deadline_ && state_.step > first_step_) {
    deadline_.emplace(parts_.request.command_start + duration_of(*limit));
  }
  if (state_.best && state_.best->step == state_.step) checkpoints_->hold_as_best(take_checkpoint());
  // What the clock has decided must never be decided again.
  const bool has_new_length = time_limit_ && !plan().time_limit && !std::exchange(has_saved_length_, true);
  const bool is_asked_for = take_save_request();
  if (checkpoints_->is_due(state_.step, plan().steps_per_epoch) || has_new_length || is_asked_for ||
      is_finished(plan(), state_)) {
    save_checkpoint();
  }
  if (has_new_length || is_asked_for) checkpoints_->wait();
  if (is_asked_for) log::note("Saved " + checkpoint_path(folder_->path(), state_.step).string());
  if (has_new_length || is_asked_for || folder_->is_stale()) publish();
  if (parts_.request.on_evaluation && !is_finished(plan(), state_)) tell_of_validation();
}

void Run::tell_of_validation() {
  const std::vector<FigureRow>& rows = state_.metrics.rows;
  if (rows.empty() || rows.back().step != state_.step || !rows.back().figures.contains("val_loss")) return;
  const auto save = [this] {
    save_checkpoint();
    checkpoints_->wait();
    // The trackers read the tables, and would not see this validation until those are stale.
    publish();
    return checkpoint_path(folder_->path(), state_.step);
  };
  parts_.request.on_evaluation({folder_->path(), state_.step, rows.back().figures, false, save});
}

TrainingResult Run::run_to_the_end() {
  try {
    train_and_finish();
  } catch (const Diverged& diverged) {
    end_failed(diverged.what());
    const LoopState at_failure = state_;
    const Error error = explained(diverged);
    state_ = at_failure;
    end_failed(error.what());
    throw Error(error);
  } catch (const Error& error) {
    end_failed(error.what());
    if (list_checkpoints(folder_->path()).empty()) throw;
    throw Error(error.what(), fmt::format("{}{}the run's checkpoints are whole, and --resume {} goes on from the last",
                                          error.hint(), error.hint().empty() ? "" : "; ", folder_->path().string()));
  }
  const bool has_copy = !parts_.request.model.empty() && folder_->record().status == RunStatus::finished;
  return {folder_->path(), has_copy ? parts_.request.model : folder_->path() / kModelFileName, folder_->record()};
}

void Run::train_and_finish() {
  try {
    TrainingLoop loop = make_loop([this] { after_step(); });
    is_looping_ = true;
    loop.run();
    is_looping_ = false;
    checkpoints_->wait();
    loop.conclude();
    finish();
  } catch (const Interrupted& interrupt) {
    deadline_.reset();
    end_interrupted(interrupt);
    if (!interrupt.is_deadline()) throw;
  }
}

void Run::finish() {
  imagery::check_inputs_unchanged();
  const int64_t kept_step = state_.kept ? state_.kept->scoring.step : state_.step;
  if (kept_step != state_.step) {
    log::note(
        fmt::format("Keeping the weights of step {}, which validated best [train.keep]", format_count(kept_step)));
  }
  Model model = model_with(state_.kept ? state_.kept->weights : step_.weights());
  check_finite(model.weights, state_.step);
  if (parts_.config.get(option::kCalibrate) && state_.kept) calibrate(model, *state_.kept);
  folder_->check_still_ours();
  save_model(model, folder_->path() / kModelFileName);
  if (!parts_.request.model.empty()) copy_model(model, parts_.request, folder_->claim());
  if (parts_.request.on_evaluation) {
    parts_.request.on_evaluation(
        {folder_->path(), state_.step, {}, true, [this] { return folder_->path() / kModelFileName; }});
  }

  RunRecord& record = folder_->record();
  step_.set_weights(model.weights);
  if (const std::optional<Dataset>& test = parts_.prepared.data.test) {
    Validation scores = score(*test, "testing");
    imagery::check_inputs_unchanged(imagery::Servers::not_asked);
    record.test = {kept_step, std::move(scores.confusion), std::move(scores.figures)};
  }
  deadline_.reset();
  report_->redraw([&] { return samples_of(model, kept_step, record.test.has_value()); });
  record.status = RunStatus::finished;
  record.finished = time_now();
  publish();
  // A mapping may leave classes out, or merge them, on purpose.
  const std::optional<Scoring>& scored = record.test ? record.test : record.validation;
  if (scored && !model.classes.empty() && plan().recipe.loss.mapping.is_null()) {
    warn_if_collapsed(scored->confusion, model.classes);
  }
  if (time_limit_) explain_overrun(*time_limit_, state_.seconds);
}

// After the loop, its last checkpoint stands, since the weights have been exchanged for those to keep.
void Run::end_interrupted(const Interrupted& interrupt) {
  log::note(interrupt.is_deadline() ? "Stopping, since the time is up [train.stop_after]" : "Training cancelled.");
  if (is_looping_ && state_.step > 0) {
    save_checkpoint();
    checkpoints_->wait();
    const bool keeps_best = state_.kept && plan().keep == Keep::best;
    const Model model = model_with(keeps_best ? state_.kept->weights : step_.weights());
    save_model(model, folder_->path() / kModelFileName);
    if (interrupt.is_deadline())
      report_->redraw([&] { return samples_of(model, keeps_best ? state_.kept->scoring.step : state_.step); });
  }
  folder_->record().status = interrupt.is_deadline() ? RunStatus::stopped : RunStatus::interrupted;
  publish();
  log::show(fmt::format("The run is saved after {}; continue it with --resume {}", count_of(state_.step, "step"),
                        folder_->path().string()));
}

Error Run::explained(const Diverged& diverged) {
  deadline_.reset();
  std::string hint =
      "lower the learning_rate in train.optimizer, or standardise the bands with dataset.images.preprocess";
  hint += "; then start another run";
  // A member that stopped at the fault would leave the others waiting.
  if (parts_.engine.team() != nullptr) {
    return Error(diverged.what(),
                 fmt::format("{}. To learn the layer, run one process with --resume {}{}", hint,
                             folder_->path().string(), parts_.engine.backends().size() > 1 ? " --gpus 1" : ""));
  }
  log::note(
      fmt::format("At step {}, {}. Repeating the steps since the last checkpoint to find the layer; Ctrl-C skips that.",
                  format_count(diverged.step()), diverged.what()));
  // Nothing is to be timed or planned again.
  plan().time_limit.reset();
  Resumption last;
  std::string fault;
  try {
    fault = find_first_fault(parts_.engine, diverged.step(), [&](const std::function<void(int64_t)>& between_steps) {
      load_newest_checkpoint(folder_->path(), last);
      if (last.checkpoint) {
        restore(std::move(*last.checkpoint));
      } else {
        restore_first_step();
      }
      between_steps(state_.step);
      make_loop([&] {
        check_finite(step_.weights(), state_.step);
        between_steps(state_.step);
      }).run();
    });
  } catch (const Interrupted&) {
  }
  // Weights can be finite and still beyond repair, and those after the first step say nothing of a run that held.
  if (!last.checkpoint_file.empty() && last.checkpoint_file != checkpoint_path(folder_->path(), 1)) {
    hint += fmt::format(", or go on from {}, whose weights are finite, with --resume {} --allow-changes",
                        last.checkpoint_file.filename().string(), folder_->path().string());
  }
  return Error(fault.empty() ? diverged.what() : fmt::format("{}; in {}", diverged.what(), fault), hint);
}

void Run::restore_first_step() {
  state_ = {};
  plan().recipe.network = first_network_;
  step_.restart_optimizer(plan().recipe);
  step_.initialise();
}

// The first failure is the one to tell of, and a full disk makes all of this fail too.
void Run::end_failed(const std::string& cause) {
  folder_->record().status = RunStatus::failed;
  folder_->record().error = cause;
  for (const auto& attempt :
       std::initializer_list<std::function<void()>>{[&] { checkpoints_->wait(); }, [&] { publish(); }}) {
    try {
      attempt();
    } catch (const Error& error) {
      log::verbose(error.what());
    }
  }
}

}  // namespace delta::ml
