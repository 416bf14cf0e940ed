// Training keeps what it did not make, and stops where it would not do as it was asked.
#include <fmt/core.h>

#include <ctime>

#include "imagery/gdal/gdal_store.h"
#include "runs/folder/run_lock.h"
#include "tests/subcommands/joined_words.h"
#include "tests/support/occurrences.h"
#include "tests/support/scoped_variable.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

class Keeping : public Workspace {
 protected:
  static Words steps(int count, const Words& more) {
    return small_run(Words{"--steps", "1", "--epochs", std::to_string(count)} + more);
  }
};

TEST_F(Keeping, EveryModelThatIsReplacedHasItsOwnBackup) {
  folder.write("m.delta", "first");
  succeeds(steps(1, {"m.delta"}));
  const std::string second = contents_of(folder / "m.delta");
  EXPECT_TRUE(mentions(succeeds(steps(2, {"m.delta"})).err, {"is now in m.delta.2.bak"}));
  EXPECT_EQ(contents_of(folder / "m.delta.bak"), "first");
  EXPECT_TRUE(contents_of(folder / "m.delta.2.bak") == second);
  folder.write("m.delta", "first");
  succeeds(steps(1, {"m.delta"}));
  EXPECT_FALSE(fs::exists(folder / "m.delta.3.bak"));

  folder.write("old.bak/saved_model.pb", "first");
  folder.write("old/saved_model.pb", "second");
  succeeds(steps(1, {"old"}));
  EXPECT_EQ(contents_of(folder / "old.bak/saved_model.pb"), "first");
  EXPECT_EQ(contents_of(folder / "old.2.bak/saved_model.pb"), "second");
}

TEST_F(Keeping, CallbacksReplaceOnlyWhatTheirOwnRunWrote) {
  const Words job = {"--resume", "run", "--set",
                     "train.callbacks=[ModelCheckpoint: {filepath: out/best.h5}, CSVLogger: {filename: out/log.csv}]"};
  folder.write("out/best.h5", "another run's");
  folder.write("out/log.csv", "notes");
  succeeds(steps(2, job));
  succeeds(steps(3, job));
  EXPECT_EQ(names_in(folder / "out"), (Words{"best.h5", "best.h5.bak", "log.csv", "log.csv.bak"}));
  EXPECT_EQ(contents_of(folder / "out/best.h5.bak"), "another run's");
  EXPECT_EQ(contents_of(folder / "out/log.csv.bak"), "notes");
  folder.write("out/log.csv", "edited");
  succeeds(steps(4, job));
  EXPECT_EQ(contents_of(folder / "out/log.csv.2.bak"), "edited");
}

TEST_F(Keeping, AJobRemovesOnlyTheModelsThatItExported) {
  succeeds(steps(1, {"--output_dir", "job"}));
  const fs::path first = fs::path("job/export/Servo") / names_in(folder / "job/export/Servo").at(0);
  folder.write(first / "notes.txt", "mine");
  folder.write("job/export/Servo/1500000000/saved_model.pb", "mine");
  succeeds(steps(2, {"--output_dir", "job"}));
  EXPECT_EQ(names_in(folder / first), Words{"notes.txt"});
  EXPECT_EQ(contents_of(folder / "job/export/Servo/1500000000/saved_model.pb"), "mine");
}

TEST_F(Keeping, ARunIsNotPassedOffAsOneFromAnotherModelOrWithOtherSettings) {
  folder.write("crops.yaml",
               "{include: [data.yaml, small.yaml], settings: {n: 1, set: other}, train: {total_steps: '{{ n }}'},"
               " test: {images: '{{ set }}/image.tif'}}");
  succeeds({"train", "crops.yaml", "--output-dir", "run", "-o", "m.delta"});
  EXPECT_TRUE(refuses({"train", "crops.yaml", "--resume", "run", "--init", "m.delta"}, 1,
                      {"did not start from", "m.delta", "new run folder"}));
  EXPECT_TRUE(refuses({"test", "crops.yaml", "--set", "settings.n=2"}, 1, {"they change train.total_steps", "'run'"}));
  succeeds({"test", "crops.yaml", "--set", "settings.set=./other"});
}

TEST_F(Keeping, AParamOnTheCommandLineThatWouldBeIgnoredIsRefused) {
  EXPECT_TRUE(refuses(steps(1, {"--set", "train.network.params.width=4"}), 2, {"params.width", "no layer uses it"}));
  folder.write("net.yaml",
               "{params: {n: 2}, layers: [Input: {shape: [~, ~, 2]}, Conv2D: {filters: n, kernel_size: 1}]}");
  EXPECT_TRUE(refuses(steps(1, {"--set", "train.network=net.yaml", "--set", "train.network.params.n=3"}), 2,
                      {"net.yaml:1 sets it", "'settings'"}));
}

TEST_F(Keeping, ANetworkThatCannotLearnIsOnlyScored) {
  const Words frozen = {"--set",
                        "train.network.layers=[Input: {shape: [~, ~, 2]},"
                        " Conv2D: {filters: 2, kernel_size: 1, activation: softmax, trainable: false}]"};
  EXPECT_TRUE(refuses(steps(1, frozen), 1, {"weights are frozen", "SetTrainable"}));
  succeeds(small_run(frozen + Words{"--steps", "0"}));
}

TEST_F(Keeping, TheShellOfAnInteractiveSrunIsOneProcessAndTasksStartedFromItAreRanks) {
  const ScopedVariable tasks("SLURM_STEP_NUM_TASKS", "4");
  const ScopedVariable terminal("SLURM_PTY_PORT", "40405");
  const ScopedVariable shell("SLURM_TASK_PID", std::to_string(getpid()));
  const ScopedVariable first("SLURM_PROCID", "0");
  succeeds(steps(1, {}));
  // Here delta is itself the task.
  const std::string task = fmt::format("cd '{}' && SLURM_TASK_PID=$$ exec '{}' train data.yaml 2>err",
                                       folder.path().string(), DELTA_PROGRAM);
  EXPECT_NE(std::system(task.c_str()), 0);
  EXPECT_TRUE(mentions(contents_of(folder / "err"), {"started as 4 ranks"}));
  const ScopedVariable second("SLURM_PROCID", "1");
  EXPECT_TRUE(refuses(steps(1, {}), 1, {"started as 4 ranks"}));
}

TEST(Heartbeat, KeepsOthersOutUntilItEndsOrFallsSilent) {
  const ScratchFolder run;
  const CapturedLog log;
  const auto start = [&](const char* owner, const char* dead_owner = "") {
    return ml::Heartbeat(run.path(), owner, dead_owner, [] { return true; });
  };
  {
    const ScopedVariable lease("DELTA_RUN_LEASE", "6");
    const ml::Heartbeat first = start("a");
    EXPECT_TRUE(fails_with([&] { start("b"); }, {"another job is training"}));
    EXPECT_FALSE(ml::has_stopped_heartbeat(run.path()));
  }
  EXPECT_EQ(names_in(run.path()), Words());

  const std::string now = std::to_string(std::time(nullptr));
  run.write(".heartbeat", "c " + now + " 0.3");
  start("d");
  EXPECT_EQ(occurrences(log.text(), "Waiting"), 2);
  run.write(".heartbeat", "c " + now + " 3600");
  start("d", "c");
  run.write(".heartbeat", "c 1000000000 3600");
  EXPECT_TRUE(ml::has_stopped_heartbeat(run.path()));
  start("d");
  EXPECT_EQ(occurrences(log.text(), "Waiting"), 2);
}

// It only compares texts, and asks no server.
TEST(CredentialIssuers, AreAmazonsOfEachRegionAndThoseThatVariablesName) {
  using imagery::is_credential_issuer;
  EXPECT_TRUE(is_credential_issuer("https://sts.amazonaws.com/?Action=AssumeRole"));
  EXPECT_TRUE(is_credential_issuer("https://sts.eu-west-1.amazonaws.com/?Action=AssumeRoleWithWebIdentity"));
  EXPECT_TRUE(is_credential_issuer("https://sts.us-gov-east-1.amazonaws.com/?Action=AssumeRoleWithWebIdentity"));
  EXPECT_FALSE(is_credential_issuer("https://sts.s3.amazonaws.com/a.xml"));
  EXPECT_FALSE(is_credential_issuer("https://sts.eu-west-1.amazonaws.com.example.invalid/"));
  for (const char* variable :
       {"AWS_CONTAINER_CREDENTIALS_FULL_URI", "CPL_AWS_STS_ROOT_URL", "CPL_GCE_CREDENTIALS_URL"}) {
    EXPECT_FALSE(is_credential_issuer("http://127.0.0.1:1/keys"));
    const ScopedVariable named(variable, "http://127.0.0.1:1/keys");
    EXPECT_TRUE(is_credential_issuer("http://127.0.0.1:1/keys"));
    EXPECT_TRUE(is_credential_issuer("http://127.0.0.1:1/keys/?Action=A"));
    EXPECT_FALSE(is_credential_issuer("http://127.0.0.1:1/keystore"));
  }
}

}  // namespace
}  // namespace delta::testing
