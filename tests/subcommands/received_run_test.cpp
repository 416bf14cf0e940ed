// Run folders that come from elsewhere, and may hold anything.
#include <sys/stat.h>

#include "formats/native/delta_file.h"
#include "tests/subcommands/workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

class ReceivedRun : public Workspace {
 protected:
  void start(const std::string& setting = "train.seed=1") const {
    succeeds(small_run(
        {"--epochs", "2", "--steps", "1", "--output-dir", "run", "--stop-after", "0.001s", "--set", setting}));
  }

  void replace_in(const fs::path& file, const std::string& before, const std::string& after) const {
    std::string text = contents_of(folder / file);
    folder.write(file, text.replace(text.find(before), before.size(), after));
  }

  const fs::path checkpoint = "run/checkpoints/step-00000001.delta";
};

TEST_F(ReceivedRun, WritesElsewhereOnlyIfItsConfigIsNamed) {
  const ScratchFolder elsewhere;
  start("train.callbacks=[CSVLogger: {filename: " + (elsewhere / "notes.txt").string() + "}]");
  elsewhere.write("notes.txt", "mine");
  EXPECT_TRUE(refuses({"train", "--resume", "run"}, 1, {"notes.txt", "run/config.yaml"}));
  EXPECT_EQ(contents_of(elsewhere / "notes.txt"), "mine");
  succeeds({"train", "run/config.yaml", "--resume", "run"});
  EXPECT_TRUE(contents_of(elsewhere / "notes.txt").starts_with("epoch,"));
}

TEST_F(ReceivedRun, OfANewerVersionIsNotTakenForDamaged) {
  start();
  const fs::path newer = "run/checkpoints/step-00000002.delta";
  fs::copy(folder / checkpoint, folder / newer);
  replace_in(newer, R"("delta.version":"2")", R"("delta.version":"9")");
  EXPECT_TRUE(refuses({"train", "--resume", "run"}, 1, {"version 9", "install a newer delta"}));
  EXPECT_TRUE(fs::exists(folder / newer));
}

TEST_F(ReceivedRun, NeedsAnAverageOfItsOwnWeights) {
  start();
  const ml::CheckpointContents file = ml::load_with_attachments(folder / checkpoint);
  const ml::Weights average = {{"conv2d/kernel", {{1}, {0}}}};
  ml::save_with_attachments(file.model, {{{"average", &average}}, file.texts}, folder / checkpoint);
  EXPECT_TRUE(refuses({"train", "--resume", checkpoint, "--output-dir", "branch"}, 1, {"average weights"}));
}

TEST_F(ReceivedRun, MayHaveOddFilesInPlaceOfItsOwn) {
  start();
  for (const char* name : {"run/metrics.csv", "run/.lock"}) fs::remove(folder / name);
  fs::create_symlink("/dev/zero", folder / "run/metrics.csv");
  ASSERT_EQ(mkfifo((folder / "run/.lock").c_str(), 0600), 0);
  succeeds({"info", "run"});

  fs::remove(folder / "run/.lock");
  fs::create_symlink("../outside", folder / "run/.lock");
  EXPECT_TRUE(refuses({"train", "--resume", "run"}, 1, {"cannot write in"}));

  replace_in("run/run.json", R"("starts": [)", R"("starts": [1,)");
  EXPECT_TRUE(refuses({"info", "run"}, 1, {"run.json"}));
}

TEST_F(Workspace, APathThatNoConfigCanHoldIsRefusedBeforeTraining) {
  fs::copy(folder / "images", folder / "caf\xE9");
  EXPECT_TRUE(refuses(small_run({"--image", "caf\xE9", "--epochs", "1"}), 1, {"not UTF-8"}));
}

TEST_F(Workspace, AConfigThatWouldBeTooLargeToReadAgainIsRefusedBeforeTraining) {
  folder.write("large.yaml", R"(dataset: {labels: {ignore: "{{ range(1000, 131000) }}"}})");
  succeeds({"dump", "large.yaml"});
  EXPECT_TRUE(refuses(small_run({"large.yaml", "--epochs", "1"}), 1, {"the run's config", "over the limit"}));
}

}  // namespace
}  // namespace delta::testing
