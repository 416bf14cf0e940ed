// Job arrays, and a launcher without MPI.
#include <deque>

#include "tests/subcommands/mapping_workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

class Shards : public MappingWorkspace {
 protected:
  static Words command(const std::string& images, const std::string& out, const Words& more = {}) {
    return Words{"classify", "m.delta", images, "--tile-size", "16", "-o", out, "--probabilities", out} + more;
  }

  void expect_same_files(const std::string& out, const std::string& other) const {
    EXPECT_EQ(names_in(folder / out), names_in(folder / other));
    for (const std::string& name : names_in(folder / other)) {
      EXPECT_EQ(contents_of(folder / out / name), contents_of(folder / other / name)) << name;
    }
  }
};

TEST_F(Shards, TakeWholeImagesInTurn) {
  for (const char* name : {"a", "b", "c"}) write_raster(folder / "scenes" / (name + std::string(".tif")), lake_scene());
  succeeds(command("scenes", "whole"));
  succeeds(command("scenes", "parts", {"--shard", "1/2"}));
  EXPECT_EQ(names_in(folder / "parts"), (Words{"b.qml", "b.tif", "b.tif.aux.xml", "b_probabilities.tif"}));
  succeeds(command("scenes", "parts", {"--shard", "0/2"}));
  expect_same_files("parts", "whole");
}

TEST_F(Shards, ShareOneImagesTilesAndTheLastWritesTheMap) {
  write_raster(folder / "scene.tif", lake_scene());
  succeeds(command("scene.tif", "whole"));
  for (const char* shard : {"2/3", "0/3", "2/3"}) {
    EXPECT_TRUE(mentions(succeeds(command("scene.tif", "parts", {"--shard", shard})).err, {"tiles are done"}));
    EXPECT_FALSE(fs::exists(folder / "parts/scene.tif"));
  }
  // It would cut other tiles by itself.
  succeeds(command("scene.tif", "parts", {"--shard", "1/3", "--tile-size", "24"}));
  expect_same_files("parts", "whole");
}

TEST_F(Shards, MayAllRunAtOnce) {
  write_raster(folder / "scene.tif", lake_scene());
  succeeds(command("scene.tif", "whole"));
  std::deque<RunningProgram> jobs;
  for (const char* shard : {"0/4", "1/4", "2/4", "3/4"}) {
    jobs.emplace_back(folder.path(), command("scene.tif", "parts", {"--shard", shard}));
  }
  for (RunningProgram& job : jobs) EXPECT_EQ(job.finish().status, 0);
  expect_same_files("parts", "whole");
}

TEST_F(Shards, TheLastOfThoseThatDisagreeFails) {
  write_raster(folder / "scene.tif", lake_scene());
  succeeds(command("scene.tif", "parts", {"--shard", "0/3"}));
  succeeds(command("scene.tif", "parts", {"--shard", "2/3", "--tta"}));
  EXPECT_TRUE(refuses(command("scene.tif", "parts", {"--shard", "1/3"}), 1,
                      {"gets no map", "1 other shard had another model", "parts/.scene.tif.shards-*"}));
  succeeds(command("scene.tif", "parts", {"--shard", "2/3"}));
  EXPECT_EQ(names_in(folder / "parts"),
            (Words{"scene.qml", "scene.tif", "scene.tif.aux.xml", "scene_probabilities.tif"}));
}

TEST_F(Shards, ThoseOfAnEarlierTryStopNothingAndAreClearedAway) {
  write_raster(folder / "scene.tif", lake_scene());
  for (const char* shard : {"0/3", "1/3", "0/2"}) succeeds(command("scene.tif", "parts", {"--shard", shard}));
  succeeds(command("scene.tif", "parts", {"--shard", "1/2"}));
  EXPECT_EQ(names_in(folder / "parts"),
            (Words{"scene.qml", "scene.tif", "scene.tif.aux.xml", "scene_probabilities.tif"}));
}

TEST_F(Shards, AnAreaThatMissesAllImagesIsAnErrorInEach) {
  for (const char* name : {"a.tif", "b.tif"}) write_raster(folder / "scenes" / name, lake_scene());
  folder.write("far.geojson", R"({"type": "Polygon", "coordinates": [[[14, 50], [14.1, 50], [14, 50.1], [14, 50]]]})");
  EXPECT_EQ(run_delta(folder.path(), command("scenes", "out", {"--shard", "0/2", "--aoi", "far.geojson"})).status, 1);
}

TEST_F(Shards, ADamagedPartOrAWrongNumberIsRefused) {
  write_raster(folder / "scene.tif", lake_scene());
  succeeds(command("scene.tif", "parts", {"--shard", "0/2"}));
  const fs::path part = folder / "parts" / names_in(folder / "parts").at(0) / "shard-0";
  fs::resize_file(part, fs::file_size(part) - 1);
  EXPECT_TRUE(refuses(command("scene.tif", "parts", {"--shard", "1/2"}), 1, {"shard-0", "run the shards again"}));
  EXPECT_FALSE(fs::exists(folder / "parts/scene.tif"));
  for (const char* shard : {"2/2", "1", "-1/2", "0/2x"}) {
    EXPECT_TRUE(refuses(command("scene.tif", "out", {std::string("--shard=") + shard}), 2, {"from 0 to N-1"}));
  }
  EXPECT_TRUE(refuses(command("scene.tif", "out", {"--shard", "0/2", "--areas", "a.csv"}), 2, {"--skip-existing"}));
}

TEST_F(Shards, SeveralTasksOfABuildWithoutMpiStopUnlessTheyWorkAlone) {
  const ScratchFolder installed;
  fs::create_directory(installed / "bin");
  fs::copy_file(DELTA_PROGRAM, program_under_test() = installed / "bin/delta");
  write_raster(folder / "scene.tif", lake_scene());
  setenv("SLURM_NTASKS", "4", 1);
  succeeds(command("scene.tif", "from_the_jobs_script"));
  setenv("SLURM_STEP_NUM_TASKS", "4", 1);
  EXPECT_TRUE(refuses(command("scene.tif", "out"), 1, {"started as 4 ranks", "has no MPI", "--no-mpi"}));
  succeeds(command("scene.tif", "alone", {"--no-mpi"}));
  succeeds(command("scene.tif", "parts", {"--shard", "0/4"}));
  program_under_test() = DELTA_PROGRAM;
  // With or without MPI, as tasks that srun has started without PMI.
  EXPECT_TRUE(refuses(command("scene.tif", "out"), 1, {"started as 4 ranks", "--no-mpi"}));
  EXPECT_TRUE(mentions(succeeds({"train", "--help"}).out, {"Usage"}));
  for (const char* name : {"SLURM_NTASKS", "SLURM_STEP_NUM_TASKS"}) unsetenv(name);
}

}  // namespace
}  // namespace delta::testing
