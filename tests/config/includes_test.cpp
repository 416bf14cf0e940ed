// Includes and settings, as layers of a config.
#include "config/layers/layering.h"
#include "config/yaml.h"
#include "tests/support/checks.h"

namespace delta::config {
namespace {

using testing::fails_with;

const Option<int64_t> kEpochs(integer(1), {.key = "train.epochs", .default_value = 5});
const Option<int64_t> kSeed(integer(), {.key = "train.seed"});
const Option<std::string> kFiles(path(), {.key = "images.files"});

class Includes : public ::testing::Test {
 protected:
  void SetUp() override {
    setenv("XDG_CONFIG_DIRS", folder.path().c_str(), 1);
    setenv("XDG_CONFIG_HOME", folder.path().c_str(), 1);
    schema.add_short_form("images", "files");
  }

  Config load(const std::string& text, const std::vector<std::string>& assignments = {}) const {
    Layers layers{{folder.write("a [1]/main.yaml", text)}};
    for (const std::string& assignment : assignments) layers.overrides.push_back(parse_assignment(assignment));
    return load_layers(schema, layers);
  }

  void write(const std::string& name, const std::string& text) const { folder.write("a [1]/" + name, text); }

  testing::ScratchFolder folder;
  Schema schema{&kSettings, &kResolved, &kEpochs, &kSeed, &kFiles};
};

TEST_F(Includes, AreReadFirstInOrderAndKeepTheirOwnFolder) {
  write("parts/1.yaml", "train: {epochs: 1, seed: 1}\nimages: a.tif");
  write("parts/2.yaml", "train: {seed: 2}");
  const Config config = load("train: {epochs: 3}\ninclude: [parts/*.yaml]");
  EXPECT_EQ(config.get(kEpochs), 3);
  EXPECT_EQ(config.get(kSeed), 2);
  EXPECT_EQ(config.get(kFiles), folder / "a [1]/parts/a.tif");
  EXPECT_TRUE(config.origins()["train.seed"]["origin"].text().ends_with("parts/2.yaml:1"));
}

TEST_F(Includes, SeeTheFinalSettings) {
  write("base.yaml", "settings: {run: {scale: 1, length: 10}}\ntrain: {epochs: '{{ run.scale * run.length }}'}");
  const std::string main = "include: '{{ kind }}.yaml'\nsettings: {kind: base, run: {scale: 2}}";
  EXPECT_EQ(load(main).get(kEpochs), 20);
  EXPECT_EQ(load(main, {"settings.run.length=7"}).get(kEpochs), 14);
  EXPECT_EQ(load(main, {"train.seed={{ run.scale + 1 }}"}).get(kSeed), 3);
  EXPECT_EQ(load(main, {"settings.run.length=7"}).origins()["settings.run.length"]["origin"], Value("--set"));
  EXPECT_TRUE(testing::fails_with([&] { load(main, {"settings.run.lenght=7"}); }, {"did you mean 'length'"}));
}

TEST_F(Includes, AnExpressionThatIsReplacedNeedNotWork) {
  write("base.yaml", "train: {seed: 1}\nimages: '{{ env.DELTA_TEST_UNSET }}/x'");
  EXPECT_EQ(load("include: base.yaml\nimages: /b.tif").get(kFiles), "/b.tif");
  EXPECT_TRUE(fails_with([&] { load("include: base.yaml"); }, {"base.yaml:2", "DELTA_TEST_UNSET"}));
}

TEST_F(Includes, SlipsPointAtTheirLine) {
  write("b.yaml", "\ninclude: ./main.yaml");
  EXPECT_TRUE(fails_with([&] { load("include: b.yaml"); }, {"b.yaml:2", "includes itself", "main.yaml -> "}));
  EXPECT_TRUE(fails_with([&] { load("\ninclude: absent.yaml"); }, {"main.yaml:2", "absent.yaml' does not exist"}));
  EXPECT_TRUE(fails_with([&] { load("include: mian.yaml"); }, {"main.yaml:1", "did you mean 'main.yaml'?"}));
  EXPECT_TRUE(fails_with([&] { load("include: absent/*.yaml"); }, {"main.yaml:1", "no file to include"}));
  EXPECT_TRUE(fails_with([&] { load("include: {a: 1}"); }, {"main.yaml:1", "must be a path"}));
  EXPECT_TRUE(fails_with([&] { load("train:\n  epochs: '{{ 1 - 1 }}'"); }, {"main.yaml:2", "1 or more, but got 0"}));
  EXPECT_TRUE(fails_with([&] { load("train:\n  seed: 1\n  \"{{ 'seed' }}\": 2"); }, {"main.yaml:3", "twice"}));
  EXPECT_TRUE(fails_with([&] { load("settings:\n  unused: '{{ typo }}'"); }, {"main.yaml:2", "'typo'"}));
}

TEST_F(Includes, ThatMultiplyAreStopped) {
  for (int level = 0; level < 30; ++level) {
    const std::string next = std::to_string(level + 1) + ".yaml";
    write(std::to_string(level) + ".yaml", "include: [" + next + ", " + next + "]");
  }
  write("30.yaml", "{}");
  EXPECT_TRUE(fails_with([&] { load("include: 0.yaml"); }, {".yaml:1", "limit of 1,000 included files"}));

  write("long.yaml", "# " + std::string(400'000, 'a'));
  load("include: [long.yaml, long.yaml]");
  EXPECT_TRUE(fails_with([&] { load("include: [long.yaml, long.yaml, long.yaml]"); }, {"together are over the limit"}));
}

}  // namespace
}  // namespace delta::config
