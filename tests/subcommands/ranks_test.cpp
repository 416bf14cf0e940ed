// The real program on several ranks of a real MPI.
#include <fstream>

#include "nasa/load_model.h"
#include "tests/subcommands/eventful_run.h"
#include "tests/subcommands/launcher.h"
#include "tests/subcommands/mapping_workspace.h"
#include "tests/support/occurrences.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

pid_t process_of_rank(pid_t launcher, int rank) {
  std::ifstream children("/proc/" + std::to_string(launcher) + "/task/" + std::to_string(launcher) + "/children");
  for (pid_t child = 0; children >> child;) {
    std::ifstream variables("/proc/" + std::to_string(child) + "/environ");
    for (std::string variable; std::getline(variables, variable, '\0');) {
      if (variable == "OMPI_COMM_WORLD_RANK=" + std::to_string(rank)) return child;
    }
  }
  DELTA_ASSERT(false);
  return 0;
}

class Ranks : public EventfulRun {
 protected:
  double largest_difference(const std::string& run, const std::string& other) const {
    const ml::Weights others = ml::load_model(folder / other).weights;
    double largest = 0;
    for (const auto& [name, weight] : ml::load_model(folder / run).weights) {
      for (size_t index = 0; index < weight.values.size(); ++index) {
        largest = std::max<double>(largest, std::abs(weight.values[index] - others.at(name).values[index]) /
                                                (1 + std::abs(weight.values[index])));
      }
    }
    return largest;
  }

  // Sends the signal to one rank once there is a checkpoint, and gives the job's outcome.
  Outcome signalled(const Words& command, int ranks, int rank, int signal) const {
    const Launcher launcher;
    RunningProgram job(folder.path(), launcher.on_ranks(ranks, command + Words{"-v"}));
    EXPECT_TRUE(job.wait_for("saved "));
    kill(process_of_rank(job.id(), rank), signal);
    return job.finish();
  }

  const Words kSgd = {"--set", "train.optimizer={SGD: {learning_rate: 0.05, momentum: 0.9}}"};
};

// Batches of 5 divide among neither 2 nor 3, and the third step has the end of an epoch of 13 tiles.
TEST_F(Ranks, OneTwoAndThreeGiveTheSameWeightsAndScores) {
  const auto command = [&](const std::string& run, int steps) {
    return small_run(kSgd + Words{"--batch-size", "5", "--output-dir", run, "--set", "train.max_tile_offset=0", "--set",
                                  "train.tile_overlap=0", "--set", "train.metrics=[sparse_categorical_accuracy]",
                                  "--set", "train.total_steps=" + std::to_string(steps)});
  };
  write_pair(folder / "images/b.tif", folder / "labels/b.tif", 11, 15);
  succeeds(command("1", 3));
  succeeds(command("fewer", 2));
  EXPECT_EQ(record_of("1")["steps_per_epoch"].integer(), 3);
  EXPECT_GT(largest_difference("1", "fewer"), 1e-2);
  for (const int ranks : {2, 3}) {
    const std::string run = std::to_string(ranks);
    const Outcome outcome = run_on_ranks(folder, ranks, command(run, 3));
    EXPECT_EQ(occurrences(outcome.err, "Plan:"), 1);
    EXPECT_EQ(occurrences(outcome.out, "Test scores"), 1);
    EXPECT_LT(largest_difference(run, "1"), 2e-6) << run;
    for (const char* figure : {"loss", "sparse_categorical_accuracy", "val_loss", "val_mean_iou"}) {
      EXPECT_NEAR(metrics(run, figure).back(), metrics("1", figure).back(), 1e-5) << figure;
    }
    EXPECT_EQ(record_of(run)["test"]["confusion"], record_of("1")["test"]["confusion"]);
    EXPECT_EQ(record_of(run)["test"]["evidence"], record_of("1")["test"]["evidence"]);
  }
}

TEST_F(Ranks, FollowCallbacksAndOutnumberABatch) {
  const Words more = kSgd + Words{"--batch-size", "2", "--epochs", "7", "--steps", "2"};
  succeeds(eventful("one", more));
  EXPECT_TRUE(mentions(run_on_ranks(folder, 3, eventful("three", more)).err, {"leaves 1 of the 3 devices idle"}));
  EXPECT_LT(largest_difference("three", "one"), 1e-4);
}

TEST_F(Ranks, AgreeOnHeldOutGroundRareClassesQuantitiesAndAutoencoders) {
  write_pair(folder / "wide/image.tif", folder / "wide/label.tif", 130, 260);
  write_raster(folder / "wide/label.tif", {.rows = 130, .columns = 260, .value = [](int row, int column, int) {
                                             return row % 40 < 3 && column % 40 < 3 ? 3 : (row / 13 + column / 17) % 2;
                                           }});
  const Words data = {"train",
                      "--image",
                      "wide/image.tif",
                      "--set",
                      "io.tile_size=16",
                      "--batch-size",
                      "3",
                      "--set",
                      "train.total_steps=3",
                      "--set",
                      "train.validation={from_training: true, share: 0.3}"};
  const Words labels = {"--label", "wide/label.tif", "small.yaml"};
  int number = 0;
  for (const Words& kind :
       {labels, labels + Words{"--quantity", "height"},
        Words{"--autoencoder", "--set", "train={network: {params: {width: 4, depth: 1}}, masking: {patch_size: 4}}"}}) {
    const std::string one = "one" + std::to_string(++number);
    const std::string two = "two" + std::to_string(number);
    const Outcome alone = succeeds(data + kind + kSgd + Words{"--output-dir", one});
    EXPECT_EQ(occurrences(alone.err, "samples are placed on"), number == 1 ? 1 : 0);
    run_on_ranks(folder, 2, data + kind + kSgd + Words{"--output-dir", two});
    EXPECT_LT(largest_difference(two, one), 1e-5) << number;
    EXPECT_NEAR(metrics(two, "val_loss").back(), metrics(one, "val_loss").back(), 1e-4) << number;
  }
}

TEST_F(Ranks, AKilledOneEndsTheJobWhichResumesExactlyOrOnAnotherNumber) {
  const Words more = {"--steps", "40", "--resume"};
  run_on_ranks(folder, 2, eventful("whole", more));
  EXPECT_NE(signalled(eventful("killed", more), 2, 1, SIGKILL).status, 0);
  EXPECT_EQ(record_of("killed")["status"].text(), "running");
  fs::copy(folder / "killed", folder / "moved", fs::copy_options::recursive);
  EXPECT_TRUE(mentions(run_on_ranks(folder, 2, eventful("killed", more)).err, {"Resuming after step"}));
  EXPECT_TRUE(are_equal("killed", "whole"));
  EXPECT_TRUE(mentions(run_on_ranks(folder, 3, {"train", "--resume", "moved"}).err, {"only to rounding"}));
  EXPECT_EQ(metrics("moved", "step"), metrics("whole", "step"));
  EXPECT_GT(metrics("moved", "val_accuracy").back(), 0.85);
}

TEST_F(Ranks, ASignalToAFollowerOrADeadlineSavesTheRun) {
  const Words endless = {"--steps", "100000", "--set", "train.validation.every_steps=1", "--resume"};
  const Outcome outcome = signalled(eventful("run", endless), 2, 1, SIGTERM);
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_EQ(record_of("run")["status"].text(), "interrupted");
  run_on_ranks(folder, 2, eventful("run", endless + Words{"--stop-after", "1s"}));
  EXPECT_EQ(record_of("run")["status"].text(), "stopped");
}

TEST_F(Ranks, AFailureIsToldOnceAndEndsTheJob) {
  EXPECT_EQ(occurrences(run_on_ranks(folder, 3, small_run({"--set", "train.epoch=3"}), 1).err, "error:"), 1);
  EXPECT_TRUE(mentions(run_on_ranks(folder, 2, small_run({"--monitor"}), 2).err, {"--monitor", "requeue"}));
  EXPECT_TRUE(mentions(run_on_ranks(folder, 2, small_run({"--watch", "nan"}), 1).err, {"without a launcher"}));

  // The second rank is started in a folder where the scene is another.
  save_model(threshold_model(), folder / "m.delta");
  write_raster(folder / "scenes/a.tif", lake_scene());
  write_raster(folder / "elsewhere/scenes/b.tif", lake_scene());
  const Words command = {"classify", (folder / "m.delta").string(), "scenes", "-o", "maps"};
  const Launcher launcher;
  const Words second = {":", "-n", "1", "--wdir", (folder / "elsewhere").string(), DELTA_PROGRAM};
  EXPECT_TRUE(refuses(launcher.on_ranks(1, command + second + command), 1, {"rank 1 on ", "not the first rank's"}));
}

TEST_F(Ranks, OtherCommandsRunOnceAndNoMpiRunsEachAlone) {
  EXPECT_EQ(occurrences(run_on_ranks(folder, 2, {"devices"}).out, "CPU ("), 1);
  EXPECT_EQ(occurrences(run_on_ranks(folder, 2, {"devices", "--no-mpi"}).out, "CPU ("), 2);
  const Outcome timed = run_on_ranks(folder, 2, {"benchmark", "unet", "--job", "train", "--tile-size", "16", "--json"});
  EXPECT_EQ(config::parse_json(timed.out)["ranks"].integer(), 2);
}

using RankMaps = MappingWorkspace;

TEST_F(RankMaps, AreOneProcessesFromWholeScenesAndSharedWindows) {
  for (const int index : {1, 2, 3, 4}) {
    RasterRecipe scene = lake_scene();
    scene.columns += index;
    write_raster(folder / ("scenes/" + std::to_string(index) + ".tif"), scene);
  }
  const auto command = [](const std::string& out) {
    return Words{"classify",        "m.delta", "scenes",     "--tile-size", "16",          "-o", out,
                 "--probabilities", out,       "--min-area", "2px",         "--quicklook", out,  "--areas",
                 out + "/areas.csv"};
  };
  succeeds(command("one"));
  run_on_ranks(folder, 3, command("three"));
  EXPECT_EQ(names_in(folder / "three"), names_in(folder / "one"));
  for (const std::string& name : names_in(folder / "one")) {
    EXPECT_EQ(contents_of(folder / "three" / name), contents_of(folder / "one" / name)) << name;
  }
  const Outcome again = run_on_ranks(folder, 3, command("three") + Words{"--skip-existing", "--json"});
  EXPECT_TRUE(mentions(again.err, {"4 up to date"}));
  EXPECT_EQ(again.out, succeeds(command("three") + Words{"--skip-existing", "--json"}).out);

  folder.write("scenes/2.tif", "no raster");
  EXPECT_TRUE(mentions(run_on_ranks(folder, 2, command("faulty"), 1).err, {"3 mapped, 1 failed", "2.tif"}));
}

TEST_F(RankMaps, AFollowersWarningIsShownOnceAndItsFailureSparesTheNextImage) {
  // Of the two tiles, the second is the follower's.
  RasterRecipe scene{.rows = 16, .columns = 32, .type = GDT_Float32, .value = [](int, int column, int) {
                       return column < 16 ? NAN : 9000;
                     }};
  write_raster(folder / "scenes/b.tif", scene);
  const Words command = {"classify", "m.delta", "scenes",      "--tile-size",  "16",
                         "-o",       "maps",    "--overwrite", "--unfamiliar", "map"};
  EXPECT_EQ(occurrences(run_on_ranks(folder, 2, command).err, "likely to be wrong"), 1);

  scene.rows = 400;
  scene.columns = 100;
  scene.value = [](int, int, int) { return 5; };
  fs::resize_file(write_raster(folder / "scenes/a.tif", scene), 80'000);
  const Outcome outcome = run_on_ranks(folder, 3, command, 1);
  EXPECT_TRUE(mentions(outcome.err, {"1 mapped, 1 failed"}));
  EXPECT_EQ(occurrences(outcome.err, "error:"), 2);
}

TEST_F(Ranks, AJobOfSeveralTasksTrainsAQuantityAsOneProcessDoes) {
  const auto command = [&](const std::string& run) {
    return small_run(kSgd + Words{"--quantity", "height", "--output_dir", run, "--train.total_steps=3",
                                  "--train.validation.images=images", "--train.validation.labels=labels"});
  };
  succeeds(command("1"));
  setenv("TF_CONFIG", R"({"cluster": {"chief": ["a:1"], "worker": ["b:1"]}, "task": {"trial": "7"}})", 1);
  run_on_ranks(folder, 2, command("2"));
  unsetenv("TF_CONFIG");
  for (const char* figure : {"val_rmse", "val_mae", "val_bias", "val_r2", "val_loss"}) {
    EXPECT_NEAR(metrics("2/7", figure).at(0), metrics("1", figure).at(0), 1e-3) << figure;
  }
  EXPECT_EQ(names_in(folder / "2/7/export/Servo").size(), 1);
}

}  // namespace
}  // namespace delta::testing
