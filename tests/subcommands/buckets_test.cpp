#include "base/environment.h"
#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "imagery/gdal/gdal_store.h"
#include "tests/subcommands/joined_words.h"
#include "tests/support/store_server.h"
#include "tests/support/vectors.h"

namespace delta::testing {
namespace {

void copy_folder(const std::filesystem::path& source, const std::filesystem::path& target) {
  for (const FolderEntry& file : files_below(source)) {
    write_file(target / file.path.lexically_relative(source), read_file(file.path));
  }
}

namespace fs = std::filesystem;

class Buckets : public Workspace {
 protected:
  static void SetUpTestSuite() {
    const std::string tools = environment_variable("DELTA_STORE_TOOLS");
    if (tools.empty()) return;
    relay.emplace(server.emplace(fs::path(tools) / "bin/weed").port());
    send_buckets_to_loopback(relay->port());
    use_object_store(imagery::gdal_object_store());
    // These wait for the server, which makes a bucket for its first object.
    const CapturedLog quiet;
    for (const char* url : {"s3://work/first", "s3://open/first"}) write_object(url, "1");
  }

  static void TearDownTestSuite() {
    relay.reset();
    server.reset();
  }

  void SetUp() override {
    if (!server) GTEST_SKIP() << "set DELTA_STORE_TOOLS to an environment that has SeaweedFS";
    Workspace::SetUp();
    relay->mend();
    send_buckets_to_loopback(relay->port());
    move_to_machine("first");
    setenv("DELTA_RUN_LEASE", "2", 1);
  }

  void TearDown() override {
    temporary.empty() ? unsetenv("TMPDIR") : setenv("TMPDIR", temporary.c_str(), 1);
    for (const char* name : {"AIP_MODEL_DIR", "AIP_TENSORBOARD_LOG_DIR", "DELTA_RUN_LEASE"}) unsetenv(name);
  }

  // All that a machine remembers of a bucket is in its folder for temporary files.
  void move_to_machine(const std::string& name) const {
    fs::create_directories(machines / name);
    setenv("TMPDIR", (machines / name).c_str(), 1);
  }

  Words files_on_machine(const std::string& name) const { return names_below(machines / name); }

  static Words names_below(const fs::path& place) {
    Words names;
    for (const FolderEntry& file : files_below(place)) names.push_back(file.path.filename());
    return names;
  }

  static size_t validations_in_events(const fs::path& place) {
    size_t count = 0;
    for (const FolderEntry& file : files_below(place)) {
      const std::string bytes = read_file(file.path);
      // A tag follows its length.
      for (size_t at = 0; (at = bytes.find("\x08val_loss", at)) != std::string::npos; ++at) ++count;
    }
    return count;
  }

  static Words twelve_steps(const std::string& run) {
    return {"--output-dir",
            run,
            "--resume",
            "--set",
            "train.total_steps=12",
            "--set",
            "train.checkpoint.every_steps=4",
            "--set",
            "train.checkpoint.keep=2"};
  }

  Outcome fails_at(const Words& request, const Words& words) const {
    setenv("DELTA_BUCKET_PATIENCE", "0", 1);
    relay->break_at(request);
    Outcome outcome = run_delta(folder.path(), words);
    EXPECT_EQ(outcome.status, 1) << outcome.err;
    relay->mend();
    return outcome;
  }

  Outcome outlasts_outage_at(const Words& request, const Words& words) const {
    relay->break_at(request);
    RunningProgram program(folder.path(), words);
    EXPECT_TRUE(program.wait_for("trying again"));
    relay->mend();
    Outcome outcome = program.finish();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  static inline std::optional<SeaweedServer> server;
  static inline std::optional<Relay> relay;
  std::string temporary = environment_variable("TMPDIR");
  ScratchFolder machines;
};

TEST_F(Buckets, AKilledJobResumesOnAnotherMachineThroughAnOutageAndItsMapIsThatOfALocalRun) {
  folder.write("configs/job.yaml", "include: ['../da?a.yaml', ../small.yaml]");
  copy_folder(folder.path(), "s3://work/cycle");
  succeeds(small_run(twelve_steps("run")));
  succeeds({"classify", "run", "images", "-o", "maps"});

  const Words job = Words{"train", "s3://work/cycle/configs/job.yaml"} + twelve_steps("s3://work/cycle/run");
  relay->break_at({"PUT /work/cycle/run/checkpoints/step-00000008"});
  RunningProgram first(folder.path(), job);
  ASSERT_TRUE(first.wait_for("trying again")) << first.finish().err;
  first.send(SIGKILL);
  first.finish();
  relay->mend();

  move_to_machine("second");
  const Outcome second = outlasts_outage_at({"PUT /work/cycle/run/checkpoints/step-00000012"}, job);
  EXPECT_TRUE(mentions(second.err, {"after step 4 from s3://work/cycle/run/checkpoints/", "answers again"}));
  EXPECT_TRUE(mentions(second.out, {"Model: s3://work/cycle/run/model.delta"}));
  EXPECT_TRUE(read_file("s3://work/cycle/run/model.delta") == model_of("run"));
  EXPECT_EQ(read_file("s3://work/cycle/run/metrics.csv"), contents_of(folder / "run/metrics.csv"));
  EXPECT_EQ(names_below("s3://work/cycle/run/checkpoints"), names_below(folder / "run/checkpoints"));

  succeeds({"classify", "s3://work/cycle/run", "s3://work/cycle/images/*.tif", "-o", "s3://work/cycle/maps"});
  EXPECT_EQ(names_below("s3://work/cycle/maps"),
            (Words{"a.qml", "a.tif", "a.tif.aux.xml", "b.qml", "b.tif", "b.tif.aux.xml"}));
  const Outcome scores = succeeds({"test", "run", "--image", "images", "--label", "s3://work/cycle/maps", "--json"});
  EXPECT_TRUE(mentions(scores.out, {"\"accuracy\": 1"}));
  EXPECT_EQ(files_on_machine("second"), Words());

  // The first machine still has step 8, and a run that is under way.
  move_to_machine("first");
  EXPECT_TRUE(mentions(succeeds(job).err, {"is out of date", "The run s3://work/cycle/run has finished"}));
  EXPECT_TRUE(mentions(succeeds({"info", "s3://work/cycle/run"}).out, {"finished", "s3://work/cycle/run"}));
}

TEST_F(Buckets, ARunWhoseUploadFailsIsKeptAndSentByTheNextJobOnItsMachine) {
  const Words job = small_run(twelve_steps("s3://work/kept"));
  const Outcome failure = fails_at({"PUT /work/kept/model.delta"}, job);
  EXPECT_TRUE(
      mentions(failure.err, {"cannot upload 's3://work/kept/model.delta'", "kept in '" + machines.path().string()}));
  EXPECT_TRUE(mentions(read_file("s3://work/kept/run.json"), {"running"}));
  const std::string said = succeeds(job).err;
  EXPECT_TRUE(mentions(said, {"this machine's copy", "has finished"}));
  EXPECT_FALSE(mentions(said, {"Waiting"}));
  EXPECT_TRUE(is_file("s3://work/kept/model.delta"));
  EXPECT_TRUE(refuses(small_run({"--output-dir", "s3://work/kept"}), 1, {"'s3://work/kept' is occupied", "--resume"}));

  EXPECT_TRUE(mentions(succeeds({"train", "--resume", "s3://work/kept", "--set", "train.total_steps=13"}).err,
                       {"after step 12"}));
  const Words branch = {"train", "--resume", "s3://work/kept/checkpoints/step-00000012.delta", "--output-dir",
                        "branch"};
  EXPECT_TRUE(mentions(succeeds(branch).err, {"after step 12"}));
}

TEST_F(Buckets, ASecondJobLeavesALiveRunAloneAndGoesOnAtOnceAfterItsEnd) {
  setenv("DELTA_RUN_LEASE", "12", 1);
  const Words endless =
      small_run({"--output-dir", "s3://work/live-run", "--resume", "--set", "train.total_steps=100000"});
  RunningProgram first(folder.path(), endless + Words{"-v", "--threads", "1"});
  ASSERT_TRUE(first.wait_for("step-00000001"));
  move_to_machine("second");
  EXPECT_TRUE(refuses(endless, 1, {"another job is training in 's3://work/live-run'"}));
  first.send(SIGTERM);
  EXPECT_EQ(first.finish().status, 128 + SIGTERM);
  const std::string said = succeeds(endless + Words{"--stop-after", "0.001s"}).err;
  EXPECT_TRUE(mentions(said, {"Resuming after step"}));
  EXPECT_FALSE(mentions(said, {"Waiting"}));
}

TEST_F(Buckets, AJobStopsWhenAnotherTakesItsRunOver) {
  RunningProgram job(folder.path(),
                     small_run(twelve_steps("s3://work/taken") + Words{"-v", "--set", "train.total_steps=100000"}));
  ASSERT_TRUE(job.wait_for("step-00000004"));
  write_object("s3://work/taken/.lock", "another job's word");
  const Outcome outcome = job.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.err, {"taken over by another job"}));
}

TEST_F(Buckets, OutputsAreCheckedFirstSkippedWhenUpToDateAndKeptWhenTheirUploadFails) {
  succeeds(small_run({"--set", "train.total_steps=2", "-o", "s3://work/out/model.delta"}));
  write_raster(folder / "big.tif", {.rows = 300, .columns = 300, .bands = 2, .type = GDT_UInt16});
  upload_file(folder / "big.tif", "s3://work/out/big.tif");
  write_object("s3://work/out/list.txt", "big.tif\n");
  const Words mapping = {"classify", "s3://work/out/model.delta", "--image-file-list", "s3://work/out/list.txt",
                         "-o",       "s3://work/out/map.tif",     "--probabilities",   "s3://work/out/odds.tif",
                         "--areas",  "s3://work/out/areas.csv",   "--quicklook",       "s3://work/out/look.png"};
  EXPECT_TRUE(mentions(fails_at({"PUT /work/out/map.tif"}, mapping).err, {"'s3://work/out/map.tif'", "is kept as"}));
  EXPECT_EQ(files_on_machine("first"), (Words{"look.png", "map.tif", "map.tif.aux.xml", "odds.tif"}));

  send_buckets_to_loopback(relay->port());
  outlasts_outage_at({"GET /work/out/big.tif", "Range: bytes=16384"}, mapping);
  EXPECT_EQ(files_on_machine("first"), Words());
  const Words idle = {"classify", "s3://work/out/model.delta", "big.tif", "-o", "s3://work/idle.tif", "--shard", "1/2"};
  EXPECT_TRUE(mentions(succeeds(idle).err, {"Shard 1/2 has nothing to do"}));
  EXPECT_TRUE(refuses(mapping, 1, {"exists already", "--overwrite"}));
  EXPECT_EQ(succeeds(mapping + Words{"--skip-existing"}).out.find("map.tif"), std::string::npos);
  EXPECT_TRUE(refuses(
      {"classify", "s3://work/out/model.delta", "s3://work/out/big.tif", "-o", "s3://work/out/big.tif", "--overwrite"},
      1, {"which is an input"}));
}

TEST_F(Buckets, AnObjectThatAppearsAtAnOutputsNameIsNotReplaced) {
  check_output("s3://work/taken/map.tif", false);
  write_object("s3://work/taken/map.tif", "mine");
  EXPECT_TRUE(fails_with([] { write_file("s3://work/taken/map.tif", "ours"); }, {"s3://work/taken/map.kept-1.tif"}));
  EXPECT_EQ(read_file("s3://work/taken/map.tif"), "mine");
  EXPECT_EQ(read_file("s3://work/taken/map.kept-1.tif"), "ours");
  // The run itself puts this one there.
  succeeds(small_run({"--steps", "2", "--epochs", "1", "--output-dir", "s3://work/taken/run", "-o",
                      "s3://work/taken/run/model.delta"}));
}

TEST_F(Buckets, GoogleStorageServesVectorLabelsRunsModelsAndPolygons) {
  write_raster(folder / "in/scene.tif", image_at(0, 0, 40, 40));
  write_vectors(folder / "in/fields.shp", {{rectangle(4, 4, 12, 30)}});
  copy_folder(folder / "in", "gs://open/in");
  const Words data = {"train", "small.yaml",         "--image", "gs://open/in", "--label", "gs://open/in/fields.shp",
                      "--set", "train.total_steps=2"};
  succeeds(data + Words{"--output-dir", "gs://open/run"});
  succeeds({"export", "gs://open/run", "gs://open/model.h5"});
  succeeds(data + Words{"--init", "gs://open/model.h5", "--output-dir", "tuned"});
  succeeds(
      {"classify", "gs://open/run", "gs://open/in/scene.tif", "-o", "gs://open/out", "--polygons", "gs://open/out"});
  EXPECT_EQ(names_below("s3://open/out"), (Words{"scene.gpkg", "scene.qml", "scene.tif", "scene.tif.aux.xml"}));
  EXPECT_TRUE(relay->has_seen_google_signature());
  EXPECT_TRUE(refuses({"info", "gs://work/first"}, 1, {"access is denied"}));
}

TEST_F(Buckets, AManagedJobsExportsAreMirroredAndTheOldOnesRemoved) {
  succeeds(small_run({"--output_dir", "gs://open/job", "--set", "train.total_steps=2"}));
  const std::vector<FolderEntry> first = files_below("gs://open/job/export");
  succeeds(small_run({"--output_dir", "gs://open/job", "--set", "train.total_steps=3"}));
  const std::vector<FolderEntry> second = files_below("gs://open/job/export");
  ASSERT_TRUE(first.size() == 1 && second.size() == 1);
  EXPECT_GT(second[0].path, first[0].path);
  EXPECT_TRUE(read_file(second[0].path) == read_file("gs://open/job/model.delta"));

  EXPECT_EQ(succeeds({"train", "--resume", "gs://open/job"}).err.find("newest export"), std::string::npos);
  const Outcome plain = succeeds({"train", "--resume", "gs://open/job", "--set", "train.total_steps=12"});
  EXPECT_TRUE(mentions(plain.err, {"the newest export, 'gs://open/job/export/Servo/"}));
}

TEST_F(Buckets, AJobThatIsKilledAfterCopyingItsModelKnowsTheCopyOnAnotherMachine) {
  setenv("AIP_MODEL_DIR", "s3://work/copied/model/", 1);
  const Words job =
      small_run({"--output_dir", "s3://work/copied/run", "--eval_delay_secs", "1000", "--set", "train.total_steps=2"});
  // The only export follows the copy.
  relay->break_at({"PUT /work/copied/run/export/"});
  RunningProgram first(folder.path(), job);
  ASSERT_TRUE(first.wait_for("trying again")) << first.finish().err;
  first.send(SIGKILL);
  first.finish();
  relay->mend();
  ASSERT_TRUE(is_file("s3://work/copied/model/model.delta"));

  move_to_machine("second");
  succeeds(job);
  EXPECT_TRUE(read_file("s3://work/copied/model/model.delta") == read_file("s3://work/copied/run/model.delta"));
}

TEST_F(Buckets, EventsArriveAfterAnEvaluationAndAfterASignal) {
  setenv("AIP_TENSORBOARD_LOG_DIR", "s3://work/live/", 1);
  RunningProgram job(folder.path(), small_run({"--output_dir", "run", "-v", "--set", "train.total_steps=100000",
                                               "--set", "train.validation.every_steps=2"}));
  ASSERT_TRUE(job.wait_for("Exported")) << job.finish().err;
  // Sooner than the tables are refreshed by the clock.
  for (int tries = 0; tries < 50 && validations_in_events("s3://work/live") == 0; ++tries) usleep(100'000);
  EXPECT_GT(validations_in_events("s3://work/live"), 0);
  job.send(SIGTERM);
  const Outcome outcome = job.finish();
  EXPECT_TRUE(mentions(outcome.err, {"events go to s3://work/live/run-", "Training cancelled"}));
  EXPECT_EQ(validations_in_events("s3://work/live"), metrics("run", "val_loss").size());
  EXPECT_EQ(validations_in_events(machines / "first"), 0);
}

TEST_F(Buckets, EventsAreKeptUntilTheyAreSentAndAPlainResumeKnowsTheirBucket) {
  setenv("AIP_TENSORBOARD_LOG_DIR", "s3://work/logs/", 1);
  setenv("DELTA_BUCKET_PATIENCE", "0", 1);
  relay->break_at({"PUT /work/logs/", "tfevents"});
  const Outcome outcome = succeeds(small_run({"--output_dir", "run", "--set", "train.total_steps=2"}));
  relay->mend();
  EXPECT_TRUE(mentions(outcome.err, {"events, which are kept in '" + machines.path().string()}));
  EXPECT_EQ(validations_in_events(machines / "first"), metrics("run", "val_loss").size());
  EXPECT_TRUE(mentions(contents_of(folder / "run/config.yaml"), {"s3://work/logs"}));

  unsetenv("AIP_TENSORBOARD_LOG_DIR");
  for (const char* length : {"train.total_steps=2", "train.total_steps=4"}) {
    succeeds({"train", "--resume", "run", "--set", length});
    EXPECT_EQ(names_below("s3://work/logs").size(), 1);
    EXPECT_EQ(validations_in_events("s3://work/logs"), metrics("run", "val_loss").size());
    EXPECT_EQ(files_on_machine("first"), Words());
  }
}

TEST_F(Buckets, AListingThatBreaksOffIsAnErrorAndNoShorterList) {
  for (const char* name : {"a", "b", "c"}) write_object(fs::path("s3://work/pages") / name, name);
  setenv("AWS_MAX_KEYS", "2", 1);
  EXPECT_EQ(names_below("s3://work/pages"), (Words{"a", "b", "c"}));
  setenv("DELTA_BUCKET_PATIENCE", "0", 1);
  relay->break_at({"marker="});
  EXPECT_TRUE(fails_with([] { files_below("s3://work/pages"); }, {"cannot list 's3://work/pages'"}));
  unsetenv("AWS_MAX_KEYS");
}

TEST_F(Buckets, AKerasModelIsReplacedAndImageryInHdf5IsNot) {
  write_raster(folder / "rain.nc", {.driver = "netCDF", .options = {"FORMAT=NC4"}});
  write_file("s3://work/hdf5/rain.h5", contents_of(folder / "rain.nc"));
  EXPECT_TRUE(refuses(small_run({"-o", "s3://work/hdf5/rain.h5", "--overwrite"}), 1, {"holds no model"}));
  for (const char* run : {"first", "second"})
    succeeds(
        small_run({"--output-dir", run, "--epochs", "1", "--steps", "1", "-o", "s3://work/hdf5/m.h5", "--overwrite"}));
}

TEST_F(Buckets, MistakesAreNamedBeforeAnyWorkAndShowNoSecrets) {
  EXPECT_TRUE(refuses(small_run({"--output-dir", "s3://absent/run"}), 1, {"the bucket s3://absent does not exist"}));
  EXPECT_TRUE(refuses({"train", "s3://work/absent.yaml"}, 1, {"'s3://work/absent.yaml'", "does not exist"}));
  EXPECT_TRUE(
      refuses(small_run({"--image", "s3://work/absent.tif", "--label", "labels/a.tif"}), 1, {"does not exist"}));
  EXPECT_TRUE(refuses(small_run({"--output-dir", "az://work/run"}), 1, {"only to s3:// and gs://"}));
  const Outcome with_query = run_delta(folder.path(), {"info", "s3://work/first?X-Amz-Signature=hunter2"});
  EXPECT_TRUE(mentions(with_query.err, {"'s3://work/first' has a query"}));
  setenv("AWS_SECRET_ACCESS_KEY", "hunter2", 1);
  const Outcome denied = run_delta(folder.path(), small_run({"-vv", "-o", "s3://work/model.delta"}));
  EXPECT_TRUE(mentions(denied.err, {"access is denied"}));
  for (const char* secret : {"hunter2", kDummyKey}) {
    EXPECT_EQ((with_query.err + denied.err).find(secret), std::string::npos);
  }
}

}  // namespace
}  // namespace delta::testing
