// Signed URLs and passwords reach their server, and no byte of anything that delta writes or prints.
#include "base/files/places.h"
#include "config/yaml.h"
#include "formats/native/delta_file.h"
#include "tests/subcommands/joined_words.h"
#include "tests/support/file_server.h"
#include "tests/support/scoped_variable.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

// The server only looks at how a query ends, so one URL can be signed in many ways.
class Secrets : public Workspace {
 protected:
  std::string url(const std::string& name, const std::string& secret) const {
    std::string text = server.url(name);
    text.insert(text.find('?'), "?sig=" + secret + "&sv=a.b/c&to=");
    return text.insert(std::string_view("http://").size(), "me:" + secret + "@");
  }

  Outcome run(const Words& words, int status = 0) {
    Outcome outcome = run_delta(work.path(), words);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    said += outcome.out + outcome.err;
    return outcome;
  }

  Words train(const std::string& name, const Words& more) const {
    return Words{"train", folder / "small.yaml", "--set", "train.total_steps=4", "--output-dir", name} + more;
  }

  Words data(const std::string& secret) const {
    return {"--image", url("images/a.tif", secret), "--label", url("labels/a.tif", secret)};
  }

  void TearDown() override {
    const size_t at = said.find("hunter");
    EXPECT_EQ(at, std::string::npos) << said.substr(at - std::min<size_t>(at, 200), 300);
    for (const FolderEntry& file : files_below(work.path()))
      EXPECT_FALSE(mentions(file.path.string() + contents_of(file.path), {"hunter"})) << file.path;
  }

  const Words one_step = {"--stop-after", "0.001s"};
  FileServer server{folder.path(), "?end=hunter0"};
  ScratchFolder work;
  std::string said;
};

TEST_F(Secrets, ARunResumesWithANewSignatureAndSaysWhatToGiveWithoutOne) {
  run(train("calm", data("hunter1")));
  run(train("run", data("hunter1") + one_step + Words{"-vv", "--json", "--set", "tensorboard.enabled=true"}));
  EXPECT_TRUE(mentions(contents_of(work / "run/config.yaml"), {"http://***@127.0.0.1:", "/images/a.tif?***"}));
  EXPECT_TRUE(mentions(run({"train", "--resume", "run"}, 1).err,
                       {"given again: dataset.images.files, dataset.labels.files", "--image"}));
  EXPECT_TRUE(mentions(run({"train", "run/config.yaml", "--resume", "--image", url("images/a.tif", "hunter2")}, 1).err,
                       {"given again: dataset.labels.files"}));
  EXPECT_TRUE(mentions(run({"dump", "run/config.yaml", "--plan"}, 1).err, {"lacks its signature or password"}));

  EXPECT_FALSE(mentions(run(Words{"train", "--resume", "run"} + data("hunter2") + one_step).err, {"Changes"}));
  run(Words{"train", "run/config.yaml", "--resume", "-o", "m.h5"} + data("hunter3"));
  EXPECT_TRUE(contents_of(work / "run/model.delta") == contents_of(work / "calm/model.delta"));
  EXPECT_TRUE(mentions(run({"train", "--resume", "run"}).err, {"has finished"}));
  run({"info", "run", "calm", "--json"});
}

TEST_F(Secrets, ThoseFromSettingsVariablesAndListsAreHiddenAndANewOneFindsTheSameRun) {
  const std::string base = server.url("").substr(0, server.url("").find("/?"));
  folder.write("labels.txt", url("labels/a.tif", "hunter1"));
  folder.write("job.yaml", R"(
include: small.yaml
settings:
  tail: "{{ env.DELTA_TEST_QUERY }}"
  login: {name: me, word: hunter4}
  spare: "sv=1&sig=hunter5"
  db_password: hunter6
  base: )" + base + R"(
  image: "{{ base | replace('://', '://' ~ login.name ~ ':' ~ login.word ~ '@') }}/images/a.tif?{{ tail }}"
  steps: 4
dataset: {images: "{{ image }}", labels: {file_list: labels.txt}}
test: {images: "{{ image }}", labels: {file_list: labels.txt}}
evaluate: {aoi: "PG:dbname=gis password={{ db_password }}"}
train: {total_steps: "{{ steps }}"}
)");
  const Words job = {"train", folder / "job.yaml", "--resume"};
  const ScopedVariable first("DELTA_TEST_QUERY", "k=hunter7&to=?end=hunter0");
  EXPECT_TRUE(mentions(run({"dump", folder / "job.yaml"}).out,
                       {"\"tail\": \"***\"", "\"steps\": 4", "\"name\": \"me\"", "\"PG:dbname=gis password=***\""}));
  run({"dump", folder / "job.yaml", "--origins", "--plan"});
  run(job + one_step);
  EXPECT_TRUE(
      mentions(run(job + Words{"--set", "settings.tail=k=hunter8&to=?end=hunter0"}).err, {"Resuming after step 1"}));
  EXPECT_FALSE(mentions(run({"test", folder / "job.yaml", "--json"}).err, {"other settings"}));
  run({"train", folder / "job.yaml", "--params-from", "runs/" + names_in(work / "runs").at(0), "--output-dir",
       "again"});
}

TEST_F(Secrets, ThoseOfFilesWithUnlikeNamesAreNotShownAsTheyArePaired) {
  fs::copy_file(folder / "labels/a.tif", folder / "labels/a_mask.tif");
  EXPECT_TRUE(mentions(run({"validate", "--image", server.url("images/a.tif"), "--label",
                            server.url("labels/a_mask.tif"), "--set", "dataset.labels.pair_by=name"})
                           .err,
                       {"'a.tif' with 'a_mask.tif'"}));
}

TEST_F(Secrets, NoCommandShowsOrStoresThoseOfGdalsNames) {
  const std::string image = url("images/a.tif", "hunter1");
  int serial = 0;
  for (const std::string& name : {image, "/vsicurl/" + image}) {
    const std::string out = std::to_string(++serial);
    const Words given = {"--image", name, "--label", folder / "labels/a.tif"};
    run(train(out, given + Words{"-vv"}));
    run(Words{"validate", "--json"} + given);
    run(Words{"data", folder / "small.yaml"} + given);
    run(Words{"test", out, "--json"} + given);
    run({"classify", out, name, "-o", out + "/maps", "--areas", out + "/areas.csv", "--json"});
    EXPECT_TRUE(fs::exists(work / out / "maps/a.tif")) << name;
  }
  for (const std::string& name : {url("absent.tif", "hunter3"), "/vsicurl/" + url("absent.tif", "hunter3"),
                                  "/vsicurl?header.X-Key=hunter2&url=" + server.url("absent.tif")}) {
    run({"classify", "1", name, image, "-o", "maps", "--overwrite", "--json", "-vv"}, 1);
    run({"validate", "--image", name, "--json"}, 1);
  }
  run({"dump", "--set", "train.epochs=https://me:hunter" + std::string(80, '4') + "@host/a"}, 1);
}

TEST_F(Secrets, ARunThatHasThemInItsFilesResumesByItselfAndStoresNoMore) {
  run(train("run", data("hunter1") + one_step + Words{"--set", "train.checkpoint.keep=1"}));
  const fs::path file = work / "run/checkpoints/step-00000001.delta";
  ml::CheckpointContents contents = ml::load_with_attachments(file);
  config::Value stored = config::parse_yaml(contents.texts["config"]);
  stored["dataset"]["images"]["files"] = url("images/a.tif", "hunter1");
  stored["dataset"]["labels"]["files"] = url("labels/a.tif", "hunter1");
  work.write("run/config.yaml", contents.texts["config"] = config::to_yaml(stored));
  ml::Attachments attached;
  for (const auto& [name, text] : contents.texts) attached.texts[name] = text;
  for (const auto& [name, weights] : contents.groups) attached.groups[name] = &weights;
  ml::save_with_attachments(contents.model, attached, file);
  run({"info", "run", "--json"});
  EXPECT_TRUE(mentions(run({"train", "--resume", "run"}).err, {"Resuming after step 1"}));
}

}  // namespace
}  // namespace delta::testing
