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

enum class Order { take_state, step, validate, test };

struct StepOrder {
  int64_t step;
  double rate;
  int64_t optimizer_started_at;
  double kl_weight;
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

// It passes on an interrupt of any rank.
void meet() {
  std::vector<Tally> none;
  Followers::end_step(none);
}

class Follower {
 public:
  explicit Follower(const config::Config& devices) : schema_(devices.schema()), engine_(make_engine(devices)) {}

  void obey(Message order) {
    switch (order.take<Order>()) {
      case Order::take_state: return take_state(order);
      case Order::step: return take_step(order.take<StepOrder>());
      case Order::validate: return score(prepared_->data.validation.value(), calibrates_);
      case Order::test: return score(prepared_->data.test.value(), false);
    }
  }

 private:
  void prepare(Message& order) {
    config::Config config = config_from(schema_, config::parse_yaml(order.take<std::string>()));
    prepared_ = take_survey(order, config, model_);
    calibrates_ = config.get(option::kCalibrate);
    const Plan& plan = prepared_->plan;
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
    meet();
  }

  void take_step(const StepOrder& order) {
    const SamplingSettings& sampling = prepared_->plan.sampling;
    if (!loader_) loader_.emplace(prepared_->data.training, sampling, order.step, own_share(sampling.batch_size));
    const Batch& batch = loader_->next();
    DELTA_ASSERT(batch.step == order.step);
    StepInputs inputs = inputs_of(batch, loader_->upcoming());
    inputs.rate = order.rate;
    inputs.optimizer_started_at = order.optimizer_started_at;
    inputs.kl_weight = order.kl_weight;
    std::vector<Tally> tallies;
    step_->run(inputs, {}, &tallies);
    Followers::end_step(tallies);
  }

  void score(const Dataset& dataset, bool calibrates) {
    try {
      validate(engine_, model_, prepared_->plan.recipe, dataset, "", calibrates);
    } catch (const Interrupted&) {
      // The leader knows, and ends the job once it has saved.
    }
  }

  const config::Schema& schema_;
  Engine engine_;
  Model model_;
  bool calibrates_ = false;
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

// Steps keep all ranks equal, so this is only needed when the leader has set weights or compiled again.
void Followers::bring_up_to_date() {
  if (!cluster() || known_revision_ == step_.revision()) return;
  const Model model = model_();
  Message order;
  put_weights(order.put(Order::take_state).put(config::to_json(describe_model(model))), model.weights);
  put_weights(order, step_.optimizer_state());
  if (std::exchange(known_revision_, step_.revision()) < 0) put_survey(order.put(as_text(config_)), prepared_);
  cluster()->broadcast(order.bytes());
  meet();
  throw_if_interrupted();
}

void Followers::begin_step(const StepInputs& inputs) {
  if (!cluster()) return;
  bring_up_to_date();
  const StepOrder order{inputs.step, inputs.rate, inputs.optimizer_started_at, inputs.kl_weight};
  cluster()->broadcast(Message().put(Order::step).put(order).bytes());
}

// The leader's tallies are running totals, and a follower's are those of this step.
void Followers::end_step(std::vector<Tally>& tallies) {
  if (!cluster()) return;
  tallies.push_back({interrupting_signal() != 0 ? 1.0 : 0.0});
  sum_over_ranks(tallies);
  if (tallies.back()[0] > 0 && interrupting_signal() == 0) request_interrupt(kTerminateSignal);
  tallies.pop_back();
}

void Followers::begin_scoring(bool of_test_data) {
  if (!cluster()) return;
  bring_up_to_date();
  cluster()->broadcast(Message().put(of_test_data ? Order::test : Order::validate).bytes());
}

void follow_training(const config::Schema& schema) {
  const config::Config devices = config_from(schema, config::parse_yaml(next_order()));
  set_sharing_threads(thread_count(devices));
  Follower follower(devices);
  for (std::string order = next_order(); !order.empty(); order = next_order()) follower.obey(Message(std::move(order)));
}

}  // namespace delta::ml
