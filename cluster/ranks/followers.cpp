#include "cluster/ranks/followers.h"

#include <utility>

#include "base/interrupt.h"
#include "base/shared_work.h"
#include "cluster/ranks/cluster.h"
#include "cluster/ranks/devices.h"
#include "cluster/ranks/message.h"
#include "cluster/ranks/survey_sharing.h"
#include "config/json.h"
#include "config/yaml.h"
#include "formats/native/description.h"
#include "ml/data/batch_loader.h"
#include "ml/options/general_options.h"
#include "ml/planning/step_memory.h"
#include "ml/training/validation.h"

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
