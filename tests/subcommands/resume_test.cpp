// Checkpoints and --resume, through the real program.
#include <sys/resource.h>

#include "nasa/load_model.h"
#include "tests/subcommands/eventful_run.h"
#include "tests/subcommands/joined_words.h"

namespace delta {
namespace {

namespace fs = std::filesystem;
using testing::contents_of;
using testing::mentions;
using testing::names_in;
using testing::Outcome;
using testing::RunningProgram;
using testing::Words;
using testing::operator+;  // NOLINT(misc-unused-using-decls): the check misses operators

class Resume : public testing::EventfulRun {
 protected:
  // As if it had been killed after that step's checkpoint.
  void train_until(const std::string& run, const std::string& checkpoint, const Words& more = {}) const {
    Words words = {"--set", "train.checkpoint.keep=100"};
    words.insert(words.end(), more.begin(), more.end());
    succeeds(eventful(run, words));
    for (const std::string& name : names_in(folder / run / "checkpoints")) {
      if (name > checkpoint || name == "best.delta") fs::remove(folder / run / "checkpoints" / name);
    }
    std::string record = contents_of(folder / run / "run.json");
    folder.write(run + "/run.json", record.replace(record.find("\"finished\""), 10, "\"running\""));
    fs::remove(folder / run / "model.delta");
  }

  void replace_in(const std::string& file, const std::string& before, const std::string& after) const {
    std::string text = contents_of(folder / file);
    folder.write(file, text.replace(text.find(before), before.size(), after));
  }
};

TEST_F(Resume, GoesOnFromEverySingleStep) {
  const Words shorter = {"--epochs", "7", "--steps", "3"};
  succeeds(eventful("calm", shorter));
  for (int step = 1; step <= 21; ++step) {
    const Outcome outcome =
        succeeds(eventful("run", {"--resume", "--stop-after", "0.001s", "--epochs", "7", "--steps", "3"}));
    ASSERT_EQ(record_of("run")["step"].integer(), step) << outcome.err;
    ASSERT_EQ(record_of("run")["status"].text(), "stopped");
  }
  succeeds({"train", "--resume", "run", "--stop-after", "0.001s"});
  EXPECT_EQ(record_of("run")["status"].text(), "finished");
  EXPECT_TRUE(are_equal("run", "calm"));
  replace_in("run/config.yaml", "run.csv", "again.csv");
  succeeds({"train", "run/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(are_equal("again", "calm"));
}

TEST_F(Resume, GoesOnAfterEachSignal) {
  const Words longer = {"--steps", "60", "--resume", "-v", "--set", "train.checkpoint.every_steps=0"};
  succeeds(eventful("calm", longer));
  for (const int signal : {SIGINT, SIGTERM}) {
    RunningProgram program(folder.path(), eventful("run", longer));
    ASSERT_TRUE(program.wait_for(", step "));
    program.send(SIGUSR1);
    ASSERT_TRUE(program.wait_for("Saved run/checkpoints/step-"));
    program.send(signal);
    const Outcome outcome = program.finish();
    EXPECT_EQ(outcome.status, 128 + signal);
    EXPECT_TRUE(mentions(outcome.err, {"continue it with --resume run"}));
  }
  const std::string step = std::to_string(record_of("run")["step"].integer());
  EXPECT_TRUE(mentions(succeeds({"train", "run/config.yaml", "--resume"}).err, {"Resuming after step " + step}));
  EXPECT_TRUE(are_equal("run", "calm"));
}

TEST_F(Resume, KeepsTheLastFewCheckpointsAndTheBest) {
  succeeds(small_run({"--steps", "10", "--epochs", "6", "--output-dir", "run", "--set",
                      "train={checkpoint: {every_epochs: 2}, validation: {every_steps: 10}, calibrate: false}"}));
  EXPECT_EQ(names_in(folder / "run/checkpoints"),
            (Words{"best.delta", "step-00000020.delta", "step-00000040.delta", "step-00000060.delta"}));
  succeeds({"export", "run/checkpoints/best.delta", "best.delta"});
  EXPECT_TRUE(contents_of(folder / "best.delta") == model_of("run"));

  succeeds(small_run({"--steps", "2", "--epochs", "2", "--output-dir", "timed", "--set",
                      "train.checkpoint={every_minutes: 1e-9, keep: 9}"}));
  EXPECT_EQ(names_in(folder / "timed/checkpoints").size(), 5u);
  succeeds(small_run({"--steps", "2", "--epochs", "5", "--output-dir", "nasa", "--set",
                      "mlflow={frequency: 1, checkpoints: {frequency: 1, only_save_latest: false}}"}));
  EXPECT_EQ(names_in(folder / "nasa/checkpoints").size(), 7u);
  EXPECT_EQ(std::ranges::count(contents_of(folder / "nasa/progress.csv"), '\n'), 11);
}

TEST_F(Resume, PassesOverDamagedCheckpoints) {
  succeeds(eventful("calm"));
  train_until("run", "step-00000030.delta");
  fs::resize_file(folder / "run/checkpoints/step-00000030.delta", 5000);
  // In the state, which comes last, and not in the weights.
  replace_in("run/checkpoints/step-00000027.delta", "\"epoch_begun_at\":21", "\"epoch_begun_at\":28");
  EXPECT_TRUE(mentions(succeeds(eventful("run", {"--resume"})).err,
                       {"00030.delta': it is truncated", "00027.delta': it is damaged", "Resuming after step 24"}));
  EXPECT_TRUE(are_equal("run", "calm"));
  EXPECT_TRUE(fs::exists(folder / "run/checkpoints/step-00000030.delta.damaged"));

  train_until("lost", "step-00000001.delta");
  folder.write("lost/checkpoints/step-00000001.delta", "");
  EXPECT_TRUE(refuses({"train", "--resume", "lost"}, 1, {"it is empty", "no other", "remove"}));
  fs::remove_all(folder / "lost/checkpoints");
  fs::remove(folder / "lost.csv");
  EXPECT_TRUE(mentions(succeeds({"train", "--resume", "lost"}).err, {"starts from its first step"}));
  EXPECT_TRUE(are_equal("lost", "calm"));
}

TEST_F(Resume, LetsARequeuedJobRepeatItsCommand) {
  const Words command = small_run({"--resume", "--epochs", "2", "-o", "m.delta"});
  const Outcome first = succeeds(command);
  EXPECT_TRUE(mentions(first.err, {"no run to resume yet"}));
  const std::string run = "runs/" + names_in(folder / "runs").at(0);
  const std::string record = contents_of(folder / run / "run.json");
  const Outcome second = succeeds(command);
  EXPECT_TRUE(mentions(second.err, {run + " has finished"}));
  EXPECT_TRUE(mentions(second.out, {first.out.substr(0, first.out.find("Elapsed"))}));
  EXPECT_TRUE(mentions(succeeds({"train", "--resume"}).err, {run + " has finished"}));
  EXPECT_EQ(contents_of(folder / run / "run.json"), record);
  EXPECT_EQ(names_in(folder / "runs").size(), 1u);

  folder.write("m.delta", "precious");
  EXPECT_TRUE(refuses(command, 1, {"m.delta", "--overwrite"}));
  EXPECT_TRUE(refuses(small_run({"--output-dir", run}), 1, {"occupied", "--resume"}));
  EXPECT_TRUE(refuses(small_run({"--resume", "images"}), 1, {"'images' is occupied"}));
  EXPECT_TRUE(refuses({"train", "--resume", "absent"}, 1, {"no run to resume in 'absent'"}));
  EXPECT_TRUE(refuses(small_run({"--allow-changes"}), 2, {"--resume"}));
  succeeds(small_run({"--resume", "new", "--epochs", "1"}));
  EXPECT_EQ(record_of("new")["status"].text(), "finished");
}

TEST_F(Resume, NeverPassesOffAFinishedRunAsOneOnOtherDataOrWeights) {
  succeeds(small_run({"--resume", "--epochs", "1", "--steps", "5", "-o", "first.delta"}));
  succeeds(small_run({"--resume", "--epochs", "1", "--steps", "5", "--init", "first.delta", "-o", "tuned.delta"}));
  EXPECT_FALSE(contents_of(folder / "tuned.delta") == contents_of(folder / "first.delta"));
  ASSERT_EQ(names_in(folder / "runs").size(), 2u);

  testing::write_pair(folder / "images/c.tif", folder / "labels/c.tif", 20, 20);
  EXPECT_TRUE(refuses(small_run({"--resume", "-o", "other.delta"}), 1, {"1 scene added (c.tif)"}));
  EXPECT_TRUE(
      refuses(small_run({"--resume", "--allow-changes", "-o", "other.delta"}), 1, {"no step is left", "--epochs"}));
  fs::copy_file(folder / "tuned.delta", folder / "first.delta", fs::copy_options::overwrite_existing);
  EXPECT_TRUE(mentions(succeeds({"train", "runs/" + names_in(folder / "runs")[1] + "/config.yaml"}).err,
                       {"does not repeat", "other training data and other first weights"}));
}

TEST_F(Resume, MakesALostRecordOrModelAgain) {
  succeeds(eventful("calm"));
  train_until("run", "step-00000030.delta");
  fs::resize_file(folder / "run/run.json", 200);
  EXPECT_TRUE(mentions(testing::run_delta(folder.path(), {"test", "events.yaml", "data.yaml"}).err,
                       {"'run' has checkpoints", "--resume run"}));
  EXPECT_TRUE(mentions(succeeds({"train", "--resume", "run"}).err, {"run.json' is damaged", "Resuming after step 30"}));
  fs::remove(folder / "run/model.delta");
  succeeds({"train", "--resume", "run"});
  EXPECT_TRUE(are_equal("run", "calm"));
}

TEST_F(Resume, TellsACopiedFolderFromAMovedOne) {
  succeeds(eventful("run", {"--stop-after", "0.001s"}));
  const config::Value id = record_of("run")["id"];
  fs::copy(folder / "run", folder / "copy", fs::copy_options::recursive);
  succeeds({"train", "--resume", "copy", "--stop-after", "0.001s"});
  EXPECT_NE(record_of("copy")["id"], id);
  fs::rename(folder / "run", folder / "moved");
  succeeds({"train", "--resume", "moved", "--stop-after", "0.001s"});
  EXPECT_EQ(record_of("moved")["id"], id);
}

TEST_F(Resume, ARunWhoseFolderIsMovedWritesNoMoreUnderThatName) {
  RunningProgram program(folder.path(), small_run({"--epochs", "1000000", "-v", "--output-dir", "run"}));
  ASSERT_TRUE(program.wait_for("saved run/checkpoints/step-00000001"));
  fs::rename(folder / "run", folder / "moved");
  program.send(SIGTERM);
  EXPECT_TRUE(mentions(program.finish().err, {"'run' was moved"}));
  EXPECT_FALSE(fs::exists(folder / "run"));
}

TEST_F(Resume, ExtendsAFinishedRunAsIfItHadBeenLongerFromTheStart) {
  // With a constant rate, and a validation at each epoch's end, nothing depends on the length.
  const auto steady = [](const std::string& run, const char* epochs) {
    return eventful(
        run, {"--set", "train.optimizer=Nadam", "--steps", "10", "--epochs", epochs, "--resume", "-o", run + ".h5"});
  };
  succeeds(steady("long", "7"));
  succeeds(steady("run", "4"));
  EXPECT_TRUE(mentions(succeeds(steady("run", "7")).err, {"train.epochs: 4 -> 7", "Resuming after step 40"}));
  EXPECT_TRUE(are_equal("run", "long"));
  EXPECT_TRUE(contents_of(folder / "run.h5") == contents_of(folder / "long.h5"));
  EXPECT_TRUE(refuses(steady("run", "5"), 1, {"train.epochs: 7 -> 5", "--allow-changes"}));

  succeeds(eventful("stopped"));
  EXPECT_TRUE(mentions(succeeds({"train", "--resume", "stopped", "--epochs", "20"}).err, {"a callback ended it"}));
  succeeds({"train", "--resume", "stopped", "--set", "train.callbacks=[]", "--allow-changes"});
  EXPECT_EQ(metrics("stopped", "step").back(), 84);
}

TEST_F(Resume, ListsChangesOfConfigAndDataAndNeedsLeaveForThem) {
  train_until("run", "step-00000030.delta", {"--seed", "3"});
  const std::string record = contents_of(folder / "run/run.json");
  replace_in("small.yaml", "batch_size: 3", "batch_size: 2");
  replace_in("small.yaml", "rate: 0.1", "rate: 0.2");
  replace_in("events.yaml", "  metrics: [sparse_categorical_accuracy]\n",
             "  optimizer: {SGD: {learning_rate: 0.01}}\n");
  testing::write_pair(folder / "images/c.tif", folder / "labels/c.tif", 20, 20);
  testing::write_raster(folder / "labels/b.tif",
                        {.rows = 11, .columns = 37, .value = [](int, int, int) { return 10; }});
  const std::initializer_list<std::string> changes = {"train.batch_size: 3 -> 2",
                                                      "rate: 0.1",
                                                      "rate: 0.2",
                                                      "-> {SGD:",
                                                      "train.metrics: [sparse_categorical_accuracy] -> unset",
                                                      "training data: 1 scene added (c.tif)",
                                                      "1 scene with other pixels or labels (b.tif)"};
  EXPECT_TRUE(refuses(eventful("run", {"--resume"}), 1, changes));
  EXPECT_TRUE(refuses({"train", "--resume", "run"}, 1, {"(c.tif)", "--allow-changes"}));
  EXPECT_EQ(contents_of(folder / "run/run.json"), record);

  const Outcome outcome = succeeds(eventful("run", {"--resume", "--allow-changes", "--stop-after", "0.001s"}));
  EXPECT_TRUE(mentions(outcome.err, changes));
  EXPECT_TRUE(mentions(contents_of(folder / "run/config.yaml"), {"was changed on its way", "seed: 3", "rate: 0.2"}));
  EXPECT_EQ(record_of("run")["starts"].items().at(1)["changes"].items().size(), 6u);
  // They are the run's own now.
  succeeds(eventful("run", {"--resume"}));
  EXPECT_LE(metrics("run", "learning_rate").back(), 0.01);
}

TEST_F(Resume, RefusesChangesThatItsWeightsCannotBear) {
  train_until("run", "step-00000030.delta");
  const auto with = [](const char* setting) {
    return Words{"train", "--resume", "run", "--allow-changes", "--set", setting};
  };
  EXPECT_TRUE(refuses(with("dataset.images.bands=[2, 1]"), 1, {"dataset.images.bands", "--init"}));
  EXPECT_TRUE(refuses(with("dataset.classes=[10, 80, 90]"), 1, {"other classes", "--init"}));
  replace_in("small.yaml", "filters: 8, kernel_size: 3", "filters: 4, kernel_size: 3");
  EXPECT_TRUE(
      refuses(eventful("run", {"--resume", "--allow-changes"}), 1, {"train.network has changed", "conv2d/kernel"}));
}

TEST_F(Resume, TakesANodataValueThatWasLeftToTheFilesAsDoesFineTuning) {
  train_until("run", "step-00000030.delta");
  const char* setting = "dataset.images.nodata_value=2000";
  succeeds(small_run({"--init", "run/checkpoints/step-00000030.delta", "--output-dir", "tuned", "--set", setting,
                      "--set", "train.total_steps=1"}));
  EXPECT_TRUE(refuses({"train", "--resume", "run", "--set", setting}, 1, {"nodata_value", "--allow-changes"}));
  succeeds({"train", "--resume", "run", "--set", setting, "--allow-changes"});
  for (const char* run : {"run", "tuned"})
    EXPECT_EQ(ml::load_model(folder / run).inputs.validity.nodata_value.value, 2000) << run;
  EXPECT_TRUE(refuses({"train", "--resume", "run", "--set", "dataset.images.nodata_value=7", "--allow-changes"}, 1,
                      {"nodata_value", "--init"}));
}

TEST_F(Resume, FineTuningRefusesOtherBandsThanTheModels) {
  const Words brief = small_run({"--set", "train.total_steps=1"});
  succeeds(brief + Words{"--output-dir", "first"});
  const Words tune = brief + Words{"--init", "first", "--output-dir", "tuned", "--set"};
  EXPECT_TRUE(refuses(tune + Words{"dataset.images.bands=[2, 1]"}, 1, {"dataset.images.bands", "remove that key"}));
  succeeds(tune + Words{"dataset.images.bands=[1, 2]", "--set", "dataset.images.nodata_rule=any"});
  EXPECT_EQ(ml::load_model(folder / "tuned").inputs.validity.nodata_rule, imagery::NodataRule::any);
}

TEST_F(Resume, AModelThatGoesOnWithSeveralPixelSizesHasNoneOfItsOwn) {
  for (const int size : {10, 30}) {
    const std::string name = std::to_string(size) + ".tif";
    for (const char* kind : {"sized/", "truth/"}) {
      testing::write_raster(folder / (kind + name),
                            {.rows = 32,
                             .columns = 32,
                             .value = [](int row, int, int) { return 1 + row / 4 % 2; },
                             .transform = {{500'000 + 1000. * size, 1. * size, 0, 4'000'000, 0, -1. * size}},
                             .crs = "EPSG:32633"});
    }
  }
  succeeds({"train", "small.yaml", "--image", "sized/10.tif", "--label", "truth/10.tif", "--output-dir", "run", "--set",
            "train.total_steps=3", "--stop-after", "0.001s"});
  succeeds({"train", "--resume", "run", "--image", "sized", "--label", "truth", "--allow-changes"});
  EXPECT_EQ(ml::load_model(folder / "run").inputs.pixel_size, 0);
}

TEST_F(Resume, NoticesANetworkFileThatChangedUnderItsName) {
  folder.write("net.yaml",
               "layers: [Input: {shape: [~, ~, 2]}, Conv2D: {filters: 2, kernel_size: 1, activation: relu}]");
  const Words command = {"train",    "data.yaml", "--set",        "train.network=net.yaml",
                         "--resume", "run",       "--stop-after", "0.001s"};
  succeeds(command);
  succeeds(command);
  replace_in("net.yaml", "relu", "tanh");
  EXPECT_TRUE(refuses(command, 1, {"train.network:", "relu", "tanh"}));
  fs::remove(folder / "net.yaml");
  succeeds({"train", "--resume", "run"});
}

TEST_F(Resume, FollowsDataThatHasMovedAndTakesAnyThreadsAndLogging) {
  succeeds(eventful("calm"));
  train_until("run", "step-00000030.delta");
  fs::rename(folder / "images", folder / "elsewhere");
  replace_in("data.yaml", "images: images", "images: elsewhere");
  const Outcome outcome =
      succeeds(eventful("run", {"--resume", "--threads", "3", "--gpus", "0", "--set", "train.log_every_steps=2"}));
  EXPECT_EQ(outcome.err.find("Changes"), std::string::npos);
  EXPECT_TRUE(are_equal("run", "calm"));
}

TEST_F(Resume, NeedsNoModelThatTheRunStartedFrom) {
  succeeds(small_run({"--epochs", "1", "-o", "first.h5"}));
  for (const char* flag : {"--init", "--resume"}) {
    const std::string run = flag + 2;
    fs::copy_file(folder / "first.h5", folder / "copy.h5");
    succeeds(eventful("calm" + run, {flag, "copy.h5"}));
    succeeds(eventful(run, {flag, "copy.h5", "--resume", "--stop-after", "0.001s"}));
    fs::remove(folder / "copy.h5");
    succeeds(eventful(run, {flag, "copy.h5", "--resume"}));
    EXPECT_TRUE(are_equal(run, "calm" + run));
  }
}

TEST_F(Resume, BranchesFromAnEarlierCheckpoint) {
  succeeds(eventful("run", {"--set", "train.checkpoint.keep=100"}));
  const std::string record = contents_of(folder / "run/run.json");
  succeeds({"train", "--resume", "run/checkpoints/step-00000012.delta", "--output-dir", "branch"});
  EXPECT_TRUE(model_of("branch") == model_of("run"));
  EXPECT_NE(record_of("branch")["id"], record_of("run")["id"]);
  EXPECT_TRUE(refuses({"train", "--resume", "run/checkpoints/best.delta", "--output-dir", "run"}, 1, {"would undo"}));
  EXPECT_EQ(contents_of(folder / "run/run.json"), record);
}

TEST_F(Resume, IsRefusedWhileAnotherProcessWrites) {
  RunningProgram program(folder.path(), small_run({"--epochs", "1000000", "-v", "--output-dir", "run"}));
  ASSERT_TRUE(program.wait_for("epoch 1,"));
  EXPECT_TRUE(refuses({"train", "--resume", "run"}, 1, {"another process is training in 'run'"}));
}

TEST_F(Resume, FindsEarlierCheckpointsWholeAfterAFullDisk) {
  succeeds(eventful("calm"));
  train_until("run", "step-00000030.delta");
  const Words before = names_in(folder / "run/checkpoints");
  // A limit on the size of files, which the child inherits, fails a write as a full disk does.
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{fs::file_size(folder / "run/checkpoints" / before.back()) / 2, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  RunningProgram program(folder.path(), eventful("run", {"--resume"}));
  setrlimit(RLIMIT_FSIZE, &usual);
  const Outcome outcome = program.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(
      mentions(outcome.err, {"cannot write 'run/checkpoints/step-00000033.delta'", "free some space", "--resume run"}));
  EXPECT_EQ(names_in(folder / "run/checkpoints"), before);
  EXPECT_EQ(record_of("run")["status"].text(), "failed");
  succeeds(eventful("run", {"--resume"}));
  EXPECT_TRUE(are_equal("run", "calm"));
}

TEST_F(Resume, ADivergedRunNamesTheLayerAndKeepsItsLastGoodCheckpoint) {
  // The rate leaps at step 22, whose update leaves weights so large that the next step overflows.
  const std::string leaping =
      "train.optimizer={SGD: {learning_rate: {PiecewiseConstantDecay: {boundaries: [20], values: [0.01, 1e30]}}}}";
  const Outcome outcome = testing::run_delta(
      folder.path(), small_run({"--output-dir", "run", "--set", "train.checkpoint.every_steps=10", "--set", leaping}));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"diverged", "training step 23: infinity first appears in", "'batch_normalization'",
                                     "go on from step-00000020.delta"}));
  EXPECT_EQ(names_in(folder / "run/checkpoints").back(), "step-00000020.delta");
  EXPECT_TRUE(mentions(record_of("run")["error"].text(), {"batch_normalization"}));
  EXPECT_FALSE(fs::exists(folder / "run/model.delta"));
  succeeds({"train", "--resume", "run", "--set", "train.optimizer=SGD", "--epochs", "10", "--allow-changes"});
}

}  // namespace
}  // namespace delta
