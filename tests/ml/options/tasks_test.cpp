#include "config/yaml.h"
#include "ml/tasks/task.h"
#include "runs/config/options.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

using testing::fails_with;

const Units kHeight{"height", 12, 4, 0, 40};

TaskPtr task_for(const std::string& text, const std::optional<EarlierModel>& earlier = {}) {
  config::Config config(config_schema());
  config.apply(config::parse_yaml(text, {config::Location::named("c.yaml").source, 1}));
  return choose_task(config, earlier ? &*earlier : nullptr);
}

TEST(Tasks, TheConfigChoosesOne) {
  EXPECT_EQ(task_for("{}"), classes_task());
  EXPECT_EQ(task_for("train: {autoencoder: true}"), reconstruction_task());
  EXPECT_EQ(task_for("dataset: {quantity: depth}")->subject(), "the quantity 'depth'");
  EXPECT_TRUE(fails_with([] { task_for("{train: {autoencoder: true}, dataset: {quantity: depth}}"); },
                         {"c.yaml:1", "uses no labels", "--set dataset.quantity="}));
}

TEST(Tasks, AModelThatKeepsItsHeadBringsItsTaskAndRefusesAnother) {
  const EarlierModel resumed{quantity_task(kHeight), "m.delta", true};
  EXPECT_EQ(task_for("{}", resumed)->option_value(), config::Value("height"));
  EXPECT_TRUE(fails_with([&] { task_for("dataset: {classes: 2}", resumed); }, {"gives the quantity 'height'"}));
  const EarlierModel tuned{quantity_task(kHeight), "m.delta", false};
  EXPECT_EQ(task_for("dataset: {classes: 2}", tuned), classes_task());
  EXPECT_TRUE(fails_with([&] { task_for("{}", tuned); }, {"nothing says what the new labels hold"}));
}

TEST(Tasks, TheSameQuantityKeepsItsStandardisationAndWidensItsRange) {
  const TaskPtr earlier = quantity_task(kHeight);
  EXPECT_EQ(*quantity_task({"height", 30, 9, 5, 70})->continuing(*earlier)->units(), (Units{"height", 12, 4, 0, 70}));
  EXPECT_EQ(*quantity_task({"depth", 30, 9, 5, 70})->continuing(*earlier)->units(), (Units{"depth", 30, 9, 5, 70}));
}

TEST(Tasks, EachHasItsKeyInTheSchemaAndIsRestoredFromWhatItStores) {
  for (const TaskPtr& task : all_tasks()) {
    EXPECT_NE(config_schema().find(task->option->key), nullptr) << task->name;
    const TaskPtr restored = task->restored(config::Value::map({{task->name, task->stored()}}));
    EXPECT_EQ(restored->name, task->name);
    EXPECT_EQ(restored->stored(), task->stored());
  }
}

}  // namespace
}  // namespace delta::ml
