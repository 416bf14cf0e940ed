// What the loop tells its observers, with no run folder.
#include "ml/training/training_loop.h"

#include <string>

#include "base/interrupt.h"
#include "config/yaml.h"
#include "delta/backends/reference/reference_backend.h"
#include "tests/ml/data/data_folder.h"

namespace delta::ml {
namespace {

using config::parse_yaml;

struct Diary : TrainingObserver {
  explicit Diary(const Trainer& watched) : state(watched.state) {}

  void on_loop_start() override { text += "start "; }
  void on_step(double /*seconds*/) override { text += std::to_string(state.step); }
  void on_row(bool has_validation) override { text += has_validation ? "v" : "r"; }
  void after_step() override {
    text += " ";
    if (state.step == interrupts_after) throw Interrupted(0);
  }
  void on_loop_end() override { text += "end"; }

  const LoopState& state;
  int64_t interrupts_after = 0;
  std::string text;
};

class TrainingLoop : public testing::DataFolder {
 protected:
  // Five steps, in epochs of two, with a validation after every third.
  TrainingLoop() {
    const auto stripes = [](int row, int /*column*/, int /*band*/) { return 1 + row % 2; };
    add("a", {.value = stripes}, {.value = stripes});
    data = {survey(), survey()};
    plan.recipe = {
        read_layers(parse_yaml("[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 2, kernel_size: 1}, Softmax]")),
        read_loss("cross_entropy"),
        read_optimizer("SGD"),
        {.class_weights = {1, 1}}};
    plan.images = {1, 8, 8, 1};
    plan.sampling = {.tile_size = {8, 8}, .batch_size = 1};
    plan.steps_per_epoch = 2;
    plan.total_steps = 5;
    plan.validate_every = 3;
  }

  Engine engine{make_reference_backend()};
  TrainingPlan plan;
  Datasets data;
  Followers none;
};

TEST_F(TrainingLoop, TellsOfEachStepAndOfARowAfterEachEpochAndValidation) {
  Trainer trainer{engine, plan, data, none, kAlone};
  trainer.initialise();
  Diary diary(trainer);
  run_training_loop(trainer, {&diary});
  EXPECT_EQ(diary.text, "start 1 2r 3v 4r 5v end");
}

TEST_F(TrainingLoop, TellsOfItsEndWhenInterruptedAndRepeatsNothingAfterwards) {
  Trainer trainer{engine, plan, data, none, kAlone};
  trainer.initialise();
  Diary first(trainer);
  first.interrupts_after = 3;
  EXPECT_THROW(run_training_loop(trainer, {&first}), Interrupted);
  EXPECT_EQ(first.text, "start 1 2r 3v end");
  Diary second(trainer);
  run_training_loop(trainer, {&second});
  EXPECT_EQ(second.text, "start 4r 5v end");
}

}  // namespace
}  // namespace delta::ml
