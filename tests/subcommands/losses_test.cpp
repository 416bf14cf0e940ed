// What `classify` must not lose: finished tiles after a kill, files of others, and the truth about changed inputs.
#include <sys/inotify.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "base/files/atomic_file.h"
#include "imagery/rasters/raster_info.h"
#include "nasa/load_model.h"
#include "tests/subcommands/mapping_workspace.h"
#include "tests/support/file_server.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

// With tiles of 8 it takes long enough to be stopped on the way. Its top left is nodata.
RasterRecipe long_scene(int shift = 0) {
  RasterRecipe scene = lake_scene();
  scene.rows = scene.columns = 320;
  scene.nodata = 0;
  scene.value = [=](int row, int column, int) {
    return row + column < 30 ? 0 : 1 + (row / 23 + column / 31 + shift) % 9;
  };
  return scene;
}

class Losses : public MappingWorkspace {
 protected:
  void SetUp() override {
    MappingWorkspace::SetUp();
    write_raster(folder / "in/b.tif", long_scene());
  }

  static Words command(const Words& more, const std::string& images = "in") {
    return Words{"classify", "m.delta", images, "--tile-size", "8"} + more;
  }

  bool has_finished_tiles() const {
    std::error_code gone;
    for (fs::recursive_directory_iterator entry(folder / "out", gone), end; entry != end; entry.increment(gone)) {
      // More than a small image has.
      if (entry->path().extension() == ".tiles" && entry->file_size(gone) > 50'000 && !gone) return true;
    }
    return false;
  }

  // Stops the program in the middle of in/b.tif, calls `meanwhile`, and lets it go on.
  Outcome disturbed(const Words& words, const std::function<void(RunningProgram&)>& meanwhile) const {
    RunningProgram program(folder.path(), words);
    setpriority(PRIO_PROCESS, program.id(), 10);
    siginfo_t change{};
    while (!has_finished_tiles() && change.si_pid == 0) {
      usleep(500);
      waitid(P_PID, program.id(), &change, WEXITED | WNOHANG | WNOWAIT);
    }
    program.send(SIGSTOP);
    waitid(P_PID, program.id(), &change, WEXITED | WSTOPPED | WNOWAIT);
    EXPECT_EQ(change.si_code, CLD_STOPPED);
    meanwhile(program);
    program.send(SIGCONT);
    return program.finish();
  }

  void kill(const Words& words, int signal = SIGKILL) const {
    EXPECT_NE(disturbed(words, [&](RunningProgram& program) { program.send(signal); }).status, 0);
  }

  // Runs the command undisturbed, and moves out/ to whole/.
  Outcome keep_whole(const Words& words) const {
    Outcome outcome = succeeds(words);
    fs::remove_all(folder / "whole");
    fs::rename(folder / "out", folder / "whole");
    return outcome;
  }

  void expect_as_whole() const {
    EXPECT_EQ(names_in(folder / "out"), names_in(folder / "whole"));
    for (const std::string& name : names_in(folder / "whole")) {
      EXPECT_TRUE(contents_of(folder / "out" / name) == contents_of(folder / "whole" / name)) << name;
    }
    fs::remove_all(folder / "out");
  }

  void save_other_model(const std::string& name) const {
    ml::Model other = threshold_model();
    other.weights["head/bias"].values[0] = 2;
    save_model(other, folder / name);
  }

  void rewrite_in_place(const std::string& name) const {
    const fs::file_time_type written = fs::last_write_time(folder / name);
    std::fstream(folder / name, std::ios::in | std::ios::out | std::ios::binary)
        << contents_of(write_raster(folder / "new.tif", long_scene(4)));
    fs::last_write_time(folder / name, written);
  }
};

TEST_F(Losses, AKilledBatchGoesOnAndGivesTheSameBytes) {
  for (const char* name : {"in/a.tif", "in/c.tif"}) write_raster(folder / name, lake_scene());
  const Words words = command(all_outputs());
  const Outcome whole = keep_whole(words);
  for (const int signal : {SIGKILL, SIGTERM, SIGINT}) {
    kill(words, signal);
    const fs::file_time_type first_written = fs::last_write_time(folder / "out/a.tif");
    const Outcome again = succeeds(words);
    EXPECT_TRUE(mentions(again.err, {"b.tif: going on after"}));
    EXPECT_EQ(again.out, whole.out);
    EXPECT_EQ(fs::last_write_time(folder / "out/a.tif"), first_written);
    EXPECT_TRUE(refuses(words, 1, {"exists already"}));
    expect_as_whole();
  }
}

TEST_F(Losses, EachKindOfWorkGoesOnFromItsTiles) {
  write_raster(folder / "truth.tif", {.rows = 320,
                                      .columns = 320,
                                      .value = [](int row, int, int) { return row < 99 ? kLand : kWater; },
                                      .transform = kUtmGrid,
                                      .crs = "EPSG:32633"});
  for (const Words& outputs : {Words{"-o", "out"},
                               {"-o", "out", "--polygons", "out", "--confidence", "out", "--min-area", "200px"},
                               {"--outdir", "out", "--label", "truth.tif", "--confusion"}}) {
    const Outcome whole = keep_whole(command(outputs));
    kill(command(outputs));
    const Outcome again = succeeds(command(outputs));
    EXPECT_TRUE(mentions(again.err, {"going on after"}));
    EXPECT_EQ(again.out, whole.out);
    expect_as_whole();
  }
}

TEST_F(Losses, AQuantitysMapGoesOnFromItsTiles) {
  ml::Model model = threshold_model();
  model.network = ml::read_layers(
      config::parse_yaml("[Input: {shape: [~, ~, 1]}, Conv2D: {filters: 1, kernel_size: 1, name: head}]"));
  model.classes.clear();
  model.output = {.task = ml::quantity_task({"height", 3, 2, 0, 9}), .logits = false};
  model.weights = {{"head/kernel", {{1, 1, 1, 1}, {0.7F}}}, {"head/bias", {{1}, {0}}}};
  save_model(model, folder / "m.delta");
  keep_whole(command({"-o", "out"}));
  kill(command({"-o", "out"}));
  EXPECT_TRUE(mentions(succeeds(command({"-o", "out"})).err, {"going on after"}));
  expect_as_whole();
}

TEST_F(Losses, AKilledShardGoesOnFromItsTiles) {
  const Words words = command({"-o", "out", "--probabilities", "out"});
  keep_whole(words);
  kill(words + Words{"--shard", "0/2"});
  succeeds(words + Words{"--shard", "1/2"});
  EXPECT_TRUE(mentions(succeeds(words + Words{"--shard", "0/2"}).err, {"Going on after"}));
  expect_as_whole();
  kill(words + Words{"--shard", "0/2"});
  succeeds(words);
  expect_as_whole();
}

TEST_F(Losses, TilesAfterDamageAreComputedAgain) {
  const Words words = command({"-o", "out", "--probabilities", "out"});
  keep_whole(words);
  kill(words, SIGTERM);
  const std::string name = "out/" + names_in(folder / "out").at(0);
  folder.write(name, contents_of(folder / name).replace(20'000, 4, "oops"));
  EXPECT_TRUE(mentions(succeeds(words).err, {"going on after"}));
  expect_as_whole();
}

TEST_F(Losses, TilesOfAnotherModelInputOrOptionAreNotUsed) {
  Words words = command({"-o", "out", "--probabilities", "out"});
  for (const auto& change :
       std::array<std::function<void()>, 3>{[&] { save_other_model("m.delta"); }, [&] { rewrite_in_place("in/b.tif"); },
                                            [&] {
                                              words = words + Words{"--set", "dataset.images.nodata_value=3"};
                                            }}) {
    fs::remove_all(folder / "out");
    kill(words);
    change();
    EXPECT_FALSE(mentions(keep_whole(words).err, {"going on"}));
    succeeds(words);
    expect_as_whole();
  }
}

TEST_F(Losses, AnotherModelDoesNotReplaceTheMapsOfAKilledBatch) {
  write_raster(folder / "in/a.tif", lake_scene());
  kill(command({"-o", "out"}));
  save_other_model("m.delta");
  EXPECT_TRUE(refuses(command({"-o", "out"}), 1, {"'out/a.tif' exists already"}));
  succeeds(command({"-o", "out", "--overwrite"}));
  EXPECT_EQ(names_in(folder / "out"), (Words{"a.qml", "a.tif", "a.tif.aux.xml", "b.qml", "b.tif", "b.tif.aux.xml"}));
}

TEST_F(Losses, AnyCommandClearsUpAfterDeadRunsAndLeavesLiveOnes) {
  kill(command({"-o", "out"}));
  const AtomicFile live(folder / "out/live.txt");
  succeeds({"export", "m.delta", "out/copy.delta"});
  // The file, and its lock.
  EXPECT_EQ(std::ranges::count_if(names_in(folder / "out"), is_unfinished_file), 2);
  EXPECT_TRUE(fs::exists(live.temporary_path()));
}

TEST_F(Losses, OfTwoRunsToOneNameBothAreKept) {
  const Words words = command({"-o", "out/map.tif", "--polygons", "out/map.gpkg"});
  keep_whole(words);
  write_raster(folder / "small.tif", lake_scene());
  const Outcome outcome = disturbed(words, [&](RunningProgram&) {
    succeeds({"classify", "m.delta", "small.tif", "-o", "out/map.tif"});
  });
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"'out/map.tif' was written by another", "kept as 'out/map.kept-1.tif'"}));
  EXPECT_EQ(read_band(folder / "out/map.tif").size(), 2000);
  EXPECT_TRUE(mentions(contents_of(folder / "out/map.tif.aux.xml"), {"<F>201</F>"}));
  for (const std::string ending : {".tif", ".tif.aux.xml"})
    fs::rename(folder / ("out/map.kept-1" + ending), folder / ("out/map" + ending));
  expect_as_whole();
}

TEST_F(Losses, AMapThatIsEditedWhileItIsMadeAgainIsKept) {
  for (const Words& outputs : {Words{"-o", "out/m_b.tiff", "--skip-existing"}, {"--outdir", "out"}}) {
    fs::remove_all(folder / "out");
    succeeds(Words{"classify", "m.delta", "in", "--tta"} + outputs);
    const Outcome outcome =
        disturbed(command(outputs), [&](RunningProgram&) { folder.write("out/m_b.tiff", "an edit"); });
    EXPECT_TRUE(mentions(outcome.err, {"kept as 'out/m_b.kept-1.tiff'"}));
    EXPECT_EQ(contents_of(folder / "out/m_b.tiff"), "an edit");
  }
}

TEST_F(Losses, NasaDeltasSpellingsReplaceOnlyUntouchedFiles) {
  write_raster(folder / "a.tif", lake_scene());
  RasterRecipe truth = lake_scene();
  truth.value = [](int row, int, int) { return row < 9 ? kLand : kWater; };
  write_raster(folder / "truth.tif", truth);
  const Words words = {"classify", "m.delta", "a.tif", "--prob", "--label", "truth.tif", "--confusion"};
  succeeds(words);
  folder.write("m_a.tiff.aux.xml", R"(<PAMDataset><PAMRasterBand band="1"><Metadata>
      <MDI key="STATISTICS_MEAN">9</MDI></Metadata></PAMRasterBand></PAMDataset>)");
  succeeds(words);
  for (const std::string name : {"m_a.tiff", "m_a.tiff.aux.xml", "confusion_m_a.pdf", "m_results.txt"}) {
    const std::string edit = "<PAMDataset><SRS>EPSG:4326</SRS></PAMDataset>";
    folder.write(name, edit);
    EXPECT_TRUE(refuses(words, 1, {"may have been changed", "--overwrite"})) << name;
    EXPECT_EQ(contents_of(folder / name), edit);
    succeeds(words + Words{"--overwrite"});
  }
}

TEST_F(Losses, AnInputThatIsRewrittenGivesNoMap) {
  const auto vrt_of = [](const std::string& source) {
    return R"(<VRTDataset rasterXSize="320" rasterYSize="320"><VRTRasterBand dataType="Float32" band="1"><SimpleSource>
        <SourceFilename relativeToVRT="1">)" +
           source + "</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>";
  };
  folder.write("inner.vrt", vrt_of("in/b.tif"));
  folder.write("outer.vrt", vrt_of("inner.vrt"));
  folder.write("part.vrt", vrt_of("GTIFF_DIR:1:" + (folder / "in/b.tif").string()));
  write_raster(folder / "pieces/a.tif", lake_scene());
  fs::create_symlink(folder / "in/b.tif", folder / "pieces/b.tif");
  const Words outputs = {"-o", "out/map.tif", "--probabilities", "out/p.tif"};
  for (const Words& words : {command(outputs), command(outputs, "outer.vrt"), command(outputs, "part.vrt"),
                             command(outputs + Words{"--mosaic"}, "pieces")}) {
    for (const bool by_rename : {false, true}) {
      const Outcome outcome = disturbed(words, [&](RunningProgram&) {
        by_rename ? fs::rename(write_raster(folder / "new.tif", long_scene()), folder / "in/b.tif")
                  : rewrite_in_place("in/b.tif");
      });
      EXPECT_EQ(outcome.status, 1);
      EXPECT_TRUE(mentions(outcome.err, {"b.tif' was changed while"}));
      EXPECT_EQ(names_in(folder / "out"), Words{});
    }
  }
}

TEST_F(Losses, AFileThatIsReplacedOnItsServerGivesNoMap) {
  const FileServer server(folder.path(), "?signature=1");
  const Outcome outcome = disturbed(command({"-o", "out/map.tif"}, server.url("in/b.tif")), [&](RunningProgram&) {
    folder.write("in/b.tif", contents_of(folder / "in/b.tif") + "more");
  });
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"b.tif' was changed while"}));
  EXPECT_EQ(names_in(folder / "out"), Words{});
}

TEST_F(Losses, WhatLeavesThePixelsAndTheLoadedModelAloneStopsNothing) {
  const Words words = command({"-o", "out"});
  keep_whole(words);
  const Outcome outcome = disturbed(words, [&](RunningProgram&) {
    save_other_model("m.delta");
    fs::permissions(folder / "in/b.tif", fs::perms::owner_read);
    folder.write("in/b.tif.aux.xml", "<PAMDataset/>");
  });
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  expect_as_whole();
}

TEST_F(Losses, FoldersAreListedEquallyOftenForFewImagesAndForMany) {
  const auto listings = [&](int images) {
    const fs::path place = folder / std::to_string(images);
    for (int index = 0; index < images; ++index) {
      const fs::path image = write_raster(place / (std::to_string(index) + ".tif"), lake_scene());
      const imagery::GdalDataset source(GDALOpen(image.c_str(), GA_ReadOnly));
      fs::create_directories(place.string() + "_vrts");
      GDALClose(GDALCreateCopy(GDALGetDriverByName("VRT"), fmt::format("{}_vrts/{}.vrt", place.string(), index).c_str(),
                               source.get(), 0, nullptr, nullptr, nullptr));
    }
    fs::create_directory(place / "out");
    const int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    // Like events that follow each other are merged, which the opening between them prevents.
    for (const fs::path& watched : {place, place / "out"})
      inotify_add_watch(watch, watched.c_str(), IN_ACCESS | IN_OPEN);
    succeeds({"classify", "m.delta", place, "-o", place / "out", "--polygons", place / "out", "--confidence", place});
    succeeds({"classify", "m.delta", place.string() + "_vrts", "-o", place.string() + "_maps"});
    int count = 0;
    std::array<char, 4096> events{};
    for (ssize_t bytes = 0; (bytes = read(watch, events.data(), events.size())) > 0;) {
      inotify_event event{};
      for (ssize_t at = 0; at < bytes; at += static_cast<ssize_t>(sizeof(event) + event.len)) {
        std::memcpy(&event, &events[at], sizeof(event));
        count += event.mask == (IN_ACCESS | IN_ISDIR) && event.len == 0 ? 1 : 0;
      }
    }
    close(watch);
    return count;
  };
  const int of_few = listings(2);
  EXPECT_GT(of_few, 0);
  EXPECT_EQ(listings(6), of_few);
}

TEST_F(Losses, AServerThatIgnoresTheQueryIsNotAskedForSidecarsWithoutEnd) {
  write_raster(folder / "lake.tif", lake_scene());
  const FileServer server(folder.path());
  succeeds({"classify", "m.delta", "/vsicurl?max_retry=1&url=" + server.url("lake.tif?sp=r"), "-o", "a.tif"});
  succeeds({"classify", "m.delta", "/vsicurl?url=" + server.url("lake.tif") + "&max_retry=1", "-o", "b.tif"});
}

TEST_F(Losses, AModelOfOneBandSaysHowToReadAColourTablesIndices) {
  const auto index = [](int row, int, int) { return row / 4 % 2; };
  write_raster(folder / "grey.tif", {.rows = 32, .columns = 32, .value = index});
  write_raster(folder / "truth.tif", {.rows = 32, .columns = 32, .value = index});
  write_raster(folder / "table.tif", {.rows = 32, .columns = 32, .value = index, .palette = {0xff0000, 0x00ff00}});
  folder.write("small.yaml", kSmallRun);
  succeeds({"train", "small.yaml", "--image", "grey.tif", "--label", "truth.tif", "--steps", "1", "-o", "one.delta"});
  const Words classify = {"classify", "one.delta", "table.tif", "-o", "map.tif"};
  EXPECT_TRUE(refuses(classify, 1, {"--set dataset.images.expand_palette=false"}));
  succeeds(classify + Words{"--set", "dataset.images.expand_palette=false"});
}

TEST_F(Losses, ASidecarInAnotherCaseIsStillFound) {
  write_raster(folder / "old/SCENE.TIF", {});
  folder.write("old/scene.Tfw", "10\n0\n0\n-10\n500005\n3999995\n");
  write_raster(folder / "old/plain.tif", {});
  folder.write("old/plain.TFW", "10\n0\n0\n-10\n500005\n3999995\n");
  for (const char* name : {"old/SCENE.TIF", "old/plain.tif"}) {
    EXPECT_EQ(imagery::read_raster_info(folder / name).georeference.transform.value()[0], 500'000) << name;
  }
}

class ChangedData : public Workspace {};

TEST_F(ChangedData, StopsTrainingBeforeACheckpointHoldsIt) {
  for (const char* name : {"images/a.tif", "labels/a.tif", "other/label.tif"}) {
    fs::remove_all(folder / "run");
    RunningProgram program(folder.path(),
                           small_run({"--output-dir", "run", "--steps", "5", "--epochs", "100000", "-v"}));
    ASSERT_TRUE(program.wait_for("saved run"));
    fs::copy_file(folder / name, folder / "copy.tif");
    fs::rename(folder / "copy.tif", folder / name);
    const Outcome outcome = program.finish();
    EXPECT_EQ(outcome.status, 1);
    EXPECT_TRUE(mentions(outcome.err, {std::string(name) + "' was changed while", "--resume"}));
  }
}

TEST_F(ChangedData, AModelThatAppearsDuringTrainingIsNotReplaced) {
  RunningProgram program(folder.path(), small_run({"-o", "m.delta", "--steps", "20", "--epochs", "40", "-v"}));
  setpriority(PRIO_PROCESS, program.id(), 10);
  ASSERT_TRUE(program.wait_for("saved run"));
  folder.write("m.delta", "another run's");
  EXPECT_EQ(program.finish().status, 1);
  EXPECT_EQ(contents_of(folder / "m.delta"), "another run's");
  EXPECT_EQ(ml::load_model(folder / "m.kept-1.delta").classes.size(), 2);
}

TEST_F(ChangedData, AResumedRunReplacesOnlyItsOwnCopy) {
  const Words words = small_run({"-o", "m.delta", "--output-dir", "run", "--steps", "20", "--resume", "-v"});
  succeeds(words + Words{"--epochs", "1"});
  RunningProgram program(folder.path(), words + Words{"--epochs", "40"});
  setpriority(PRIO_PROCESS, program.id(), 10);
  ASSERT_TRUE(program.wait_for("saved run"));
  folder.write("m.delta", "another run's");
  EXPECT_TRUE(mentions(program.finish().err, {"kept as 'm.kept-1.delta'"}));
  EXPECT_EQ(contents_of(folder / "m.delta"), "another run's");
}

TEST_F(Losses, TestGivesNoScoresOfDataThatChanged) {
  RasterRecipe truth = long_scene();
  truth.value = [](int row, int, int) { return row < 9 ? kLand : kWater; };
  write_raster(folder / "truth.tif", truth);
  RunningProgram program(folder.path(), {"test", "m.delta", "--image", "in/b.tif", "--label", "truth.tif"});
  siginfo_t ended{};
  for (auto time = fs::file_time_type::clock::now(); ended.si_pid == 0; time += std::chrono::seconds(1)) {
    fs::last_write_time(folder / "truth.tif", time);
    waitid(P_PID, program.id(), &ended, WEXITED | WNOHANG | WNOWAIT);
  }
  const Outcome outcome = program.finish();
  EXPECT_EQ(outcome.out, "");
  EXPECT_TRUE(mentions(outcome.err, {"'truth.tif' was changed while"}));
}

}  // namespace
}  // namespace delta::testing
