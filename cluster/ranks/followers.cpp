#include "cluster/ranks/followers.h"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "base/interrupt.h"
#include "base/shared_work.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/devices.h"
#include "cluster/ranks/message.h"
#include "config/json.h"
#include "config/yaml.h"
#include "formats/native/description.h"
#include "imagery/gdal/locations.h"
#include "ml/data/batch_loader.h"
#include "ml/options/data_options.h"
#include "ml/options/general_options.h"
#include "ml/planning/plan.h"
#include "ml/planning/step_memory.h"

namespace delta::ml {
namespace {

enum class Order { take_state, step, score };

struct StepOrder {
  int64_t step;
  double rate;
  int64_t optimizer_started_at;
};

// Unlike a run's saved config, it keeps the threads, and the queries of signed URLs.
std::string as_text(const config::Config& config) { return config::to_yaml(self_contained(config)); }

void put_weights(Message& message, const Weights& weights) {
  message.put(weights.size());
  for (const auto& [name, weight] : weights) message.put(name).put(weight.shape).put(weight.values);
}

Weights take_weights(Message& message) {
  Weights weights;
  for (auto left = message.take<size_t>(); left > 0; --left) {
    Weight& weight = weights[message.take<std::string>()];
    weight = {message.take<std::vector<int64_t>>(), message.take<std::vector<float>>()};
  }
  return weights;
}

using Scenes = std::map<std::string, LabelledScene>;

// The leader may have been given relative paths, and the config that it sends has them in full.
std::string in_full(const std::filesystem::path& path) {
  return (imagery::is_url(path) ? path : std::filesystem::absolute(path).lexically_normal()).string();
}

std::string name_of(const LabelledScene& scene) {
  return fmt::format("'{}' of {}{}", in_full(scene.image->path()), describe(scene.size),
                     scene.labels ? fmt::format(", labelled by '{}'", in_full(scene.labels->path())) : "");
}

void put_dataset(Message& message, const Dataset& dataset) {
  message.put(dataset.class_pixels).put(dataset.scenes.size());
  for (const LabelledScene& scene : dataset.scenes) {
    message.put(name_of(scene));
    Coverage::visit(scene.coverage, [&](const auto& part) { message.put(part); });
  }
}

Dataset take_dataset(Message& message, const Scenes& opened, const Model& model) {
  Dataset dataset{
      .classes = model.classes, .inputs = model.inputs, .class_pixels = message.take<std::vector<int64_t>>()};
  dataset.task = model.output.task;
  for (auto left = message.take<size_t>(); left > 0; --left) {
    const auto name = message.take<std::string>();
    if (!opened.contains(name)) {
      throw Error("it does not find the first rank's " + name,
                  "every rank must find the same files under the same names");
    }
    Coverage::visit(dataset.scenes.emplace_back(opened.at(name)).coverage,
                    [&]<class Part>(Part& part) { part = message.take<Part>(); });
  }
  return dataset;
}

Scenes open_scenes(const config::Config& config, const DataSections& sections, const Model& model,
                   const std::string& purpose) {
  DatasetSettings settings = dataset_settings(config, sections, model.output.task);
  settings.known_classes = model.classes;
  Scenes scenes;
  for (const LabelledScene& scene : open_without_survey(settings, model.inputs, model.classes, purpose)) {
    scenes.emplace(name_of(scene), scene);
  }
  return scenes;
}

// What the leader has learnt from all of the data, so that a follower need only read the samples of its share.
void put_survey(Message& message, const Datasets& data, const SamplingSettings& sampling) {
  put_dataset(message, data.training);
  for (const std::optional<Dataset>* scored : {&data.validation, &data.test}) {
    message.put(scored->has_value());
    if (*scored) put_dataset(message, **scored);
  }
  message.put(sampling.rare_share).put(sampling.rare_classes.size());
  for (const RareClass& rare : sampling.rare_classes) message.put(rare.index).put(rare.pixels);
}

// Opens the files that the config names, and reads no pixel. Of the plan, it has what a step needs.
Preparation take_survey(Message& message, const config::Config& config, const Model& model) {
  const Scenes training = open_scenes(config, kTrainingData, model, "training");
  Survey data{{take_dataset(message, training, model)}};
  if (message.take<bool>()) {
    const bool is_named = names_data(config, kValidationData);
    data.validation =
        take_dataset(message, is_named ? open_scenes(config, kValidationData, model, "validation") : training, model);
  }
  if (message.take<bool>()) data.test = take_dataset(message, open_scenes(config, kTestData, model, "test"), model);

  Plan plan;
  plan.source = source_of("", layers_as_config(model.network));
  extend_plan(plan, Stage::network, {config}, data);
  plan.sampling.rare_share = message.take<double>();
  for (auto left = message.take<size_t>(); left > 0; --left) {
    plan.sampling.rare_classes.push_back({message.take<size_t>(), message.take<std::vector<ScenePixel>>()});
  }
  return {std::move(data), std::move(plan)};
}

// The leader's tallies are running totals, and a follower's are those of one step. An interrupt of one rank becomes
// an interrupt of all.
void pool_tallies(std::vector<Tally>& tallies) {
  tallies.push_back({interrupting_signal() != 0 ? 1.0 : 0.0});
  sum_over_ranks(tallies);
  if (tallies.back()[0] > 0 && interrupting_signal() == 0) request_interrupt(kTerminateSignal);
  tallies.pop_back();
}

void wait_for_all_ranks() {
  std::vector<Tally> none;
  pool_tallies(none);
}

BatchShare share_of_rank(int64_t batch) { return BatchShare::of(batch, cluster()->member(), cluster()->size()); }

class RankFollowers final : public Followers {
 public:
  explicit RankFollowers(const config::Config& config) : config_(config) {}

  BatchShare own_share(int64_t batch) const override { return share_of_rank(batch); }

  // Steps keep all ranks equal, so this is only needed when the leader has set weights or compiled again.
  void bring_up_to_date(const Trainer& trainer) override {
    if (known_revision_ == trainer.step.revision()) return;
    const Model model = trainer.model_with(trainer.step.weights());
    Message order;
    put_weights(order.put(Order::take_state).put(config::to_json(describe_model(model))), model.weights);
    put_weights(order, trainer.step.optimizer_state());
    if (std::exchange(known_revision_, trainer.step.revision()) < 0)
      put_survey(order.put(as_text(config_)).put(trainer.plan.steps_per_epoch), trainer.data, trainer.plan.sampling);
    cluster()->broadcast(order.bytes());
    wait_for_all_ranks();
    throw_if_interrupted();
  }

  void begin_step(const StepInputs& inputs) override {
    cluster()->broadcast(
        Message().put(Order::step).put(StepOrder{inputs.step, inputs.rate, inputs.optimizer_started_at}).bytes());
  }
  void end_step(std::vector<Tally>& tallies) override { pool_tallies(tallies); }
  void begin_scoring(bool of_test_data) override {
    cluster()->broadcast(Message().put(Order::score).put(of_test_data).bytes());
  }

 private:
  const config::Config& config_;
  int64_t known_revision_ = -1;
};

class Follower {
 public:
  Follower(const config::Config& devices, const WorkShare& share)
      : schema_(devices.schema()), share_(share), engine_(make_engine(devices)) {}

  void obey(Message order) {
    switch (order.take<Order>()) {
      case Order::take_state: return take_state(order);
      case Order::step: return take_step(order.take<StepOrder>());
      case Order::score: return score(order.take<bool>());
    }
  }

 private:
  void prepare(Message& order) {
    config::Config config = config_from(schema_, config::parse_yaml(order.take<std::string>()));
    const auto steps_per_epoch = order.take<int64_t>();
    prepared_ = take_survey(order, config, model_);
    Plan& plan = prepared_->plan;
    plan.steps_per_epoch = steps_per_epoch;
    plan.calibrates = config.get(option::kCalibrate);
    check_batch_fits(engine_, fully_released(plan.recipe, plan.callbacks), plan.images);
    step_.emplace(engine_, plan.recipe, plan.images, plan.sampling.seed);
  }

  void take_state(Message& order) {
    model_ = read_description(config::parse_json(order.take<std::string>()));
    model_.weights = take_weights(order);
    const Weights optimizer = take_weights(order);
    try {
      if (!prepared_) prepare(order);
      // Callbacks may have frozen or released layers.
      prepared_->plan.recipe.network = model_.network;
      DELTA_ASSERT(step_->restore(prepared_->plan.recipe, model_.weights, optimizer));
    } catch (const Interrupted&) {
      // The leader hears of it next.
    }
    wait_for_all_ranks();
  }

  void take_step(const StepOrder& order) {
    const SamplingSettings& sampling = prepared_->plan.sampling;
    if (!loader_) loader_.emplace(prepared_->data.training, sampling, order.step, share_of_rank(sampling.batch_size));
    const Batch& batch = loader_->next();
    DELTA_ASSERT(batch.step == order.step);
    const StepInputs inputs =
        inputs_of(batch, loader_->upcoming(), order.rate, order.optimizer_started_at, prepared_->plan.steps_per_epoch);
    std::vector<Tally> tallies;
    step_->run(inputs, {}, &tallies);
    pool_tallies(tallies);
  }

  void score(bool of_test_data) {
    try {
      validate(engine_, model_, prepared_->plan, prepared_->data, of_test_data, share_);
    } catch (const Interrupted&) {
      // The leader knows, and ends the job once it has saved.
    }
  }

  const config::Schema& schema_;
  const WorkShare& share_;
  Engine engine_;
  Model model_;
  std::optional<Preparation> prepared_;
  std::optional<TrainingStep> step_;
  std::optional<BatchLoader> loader_;
};

}  // namespace

Engine make_leading_engine(const config::Config& config) {
  if (cluster()) {
    enlist_followers();
    std::string text = as_text(config);
    cluster()->broadcast(text);
  }
  return make_engine(config);
}

std::unique_ptr<Followers> make_followers(const config::Config& config) {
  return cluster() ? std::make_unique<RankFollowers>(config) : std::make_unique<Followers>();
}

void follow_training(const config::Schema& schema, const WorkShare& scoring_share) {
  const config::Config devices = config_from(schema, config::parse_yaml(next_order()));
  set_sharing_threads(thread_count(devices));
  Follower follower(devices, scoring_share);
  for (std::string order = next_order(); !order.empty(); order = next_order()) follower.obey(Message(std::move(order)));
}

}  // namespace delta::ml
