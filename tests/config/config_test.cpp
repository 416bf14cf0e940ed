#include "config/config.h"

#include "config/component.h"
#include "config/json.h"
#include "config/layers/layering.h"
#include "config/yaml.h"
#include "tests/support/checks.h"

namespace delta::config {
namespace {

using testing::fails_with;
using testing::ScratchFolder;

Value yaml(const std::string& text) { return parse_yaml(text, {Location::named("c.yaml").source, 1}); }

const Option<int64_t> kEpochs(integer(1, 100), {.key = "train.epochs", .default_value = 5});
const Option<double> kLimit(duration(), {.key = "train.limit"});
const Option<Value> kParams(any("a map"), {.key = "train.params", .merges = true});
const Option<std::vector<std::string>> kFiles(one_or_more(path()), {.key = "files", .choice = "where"});
const Option<std::string> kList(path(), {.key = "list", .choice = "where"});
const Option<uint32_t> kColor(color(), {.key = "color"});

const Schema& schema() {
  static const Schema all = [] {
    Schema made{&kEpochs, &kLimit, &kParams, &kResolved};
    made.add("images", {&kFiles, &kList, &kColor});
    made.add_short_form("images", "files");
    return made;
  }();
  return all;
}

Config layered(std::initializer_list<std::string> texts) {
  Config config(schema());
  for (const std::string& text : texts) config.apply(yaml(text));
  return config;
}

TEST(Yaml, ReadsScalarsAsMeant) {
  EXPECT_EQ(yaml("[1e-3, True, 0x2e8b57, '#00ff00', '12', 010, -4, ~, 1_000, 1.2.3]"),
            Value::list({0.001, true, 3050327, "#00ff00", "12", 10, -4, {}, 1000, "1.2.3"}));
}

TEST(Yaml, ReadsFilesHoweverTheyWereSaved) {
  using namespace std::string_literals;
  const ScratchFolder folder;
  for (const std::string& bytes :
       {"\xEF\xBB\xBFk: \xC3\xA9\r\n\r\nn: 1\r\n"s, "k: \xC3\xA9\rn: 1"s, "k:\t\xC3\xA9\t\n\t\n\t# note\nn: 1\n\t"s,
        "\xFF\xFEk\0:\0 \0\xE9\0\r\0\n\0n\0:\0 \0\x31\0"s, "\xFE\xFF\0k\0:\0 \0\xE9\0\n\0n\0:\0 \0\x31"s,
        "# \xE9\n---\nk: \xC3\xA9\nn: 1\n---\n"s}) {
    EXPECT_EQ(read_yaml_file(folder.write("c.yaml", bytes)), Value::map({{"k", "\xC3\xA9"}, {"n", 1}}));
  }
  EXPECT_TRUE(fails_with([&] { read_yaml_file(folder / "absent.yaml"); }, {"absent.yaml' does not exist"}));
  // A TIFF, UTF-16 without its mark, and UTF-16 that is cut short.
  for (const std::string& bytes : {"II*\0\1\2\3"s, "k\0:\0 \0\x31\0"s, "\xFF\xFEk\0:"s})
    EXPECT_TRUE(fails_with([&] { read_yaml_file(folder.write("c.yaml", bytes)); }, {"not a text file", "UTF-8"}));
}

TEST(Yaml, MergesAnchoredMaps) {
  EXPECT_EQ(yaml("a: &x {p: 1, q: 2}\nb: {<<: *x, q: 3}")["b"], Value::map({{"q", 3}, {"p", 1}}));
}

TEST(Yaml, NamesTheLineAndCauseOfASlip) {
  const auto refuses = [](const std::string& text, std::initializer_list<std::string> parts) {
    EXPECT_TRUE(fails_with([&] { yaml(text); }, parts)) << text;
  };
  refuses("a:\n\tb: 1", {"c.yaml:2", "tab"});
  refuses("a: 1\ncolor: #00ff00", {"c.yaml:2", "'#00ff00'"});
  refuses("a: 1\nb: 2\na: 3", {"c.yaml:3", "twice", "line 1"});
  refuses("a: 1\n---\nb: 2", {"c.yaml:3", "second YAML document"});
  refuses("a: 1\nb:\xC2\xA0x", {"c.yaml:2", "no-break space"});
  refuses("a: *.tif", {"c.yaml:1", "needs quotes"});
  refuses("a: {files: x/B0[23].tif, b: 1}", {"c.yaml:1", "glob", "needs quotes"});
  refuses("a: caf\xE9", {"c.yaml:1", "UTF-8"});
  refuses("a: 'open\nb: 1", {"not valid YAML"});
  refuses("a: &x [*x]", {"alias"});
  refuses(",", {"not valid YAML"});
  refuses(std::string(100, '[') + std::string(100, ']'), {"64 levels"});
}

TEST(Yaml, StopsAliasesThatMultiply) {
  std::string text = "a0: &a0 [1, 1]\n";
  for (int level = 1; level < 40; ++level) {
    const std::string name = "a" + std::to_string(level);
    const std::string below = "*a" + std::to_string(level - 1);
    text += name + ": &" + name + " [" + below + ", " + below + "]\n";
  }
  EXPECT_TRUE(fails_with([&] { yaml(text); }, {"limit of 500,000 values"}));
}

TEST(Yaml, CountsWordsAndBytesBeforeParsing) {
  // The unknown tag would be the parser's first complaint.
  std::string text = "- !odd\n";
  for (int item = 0; item < 124'998; ++item) text += "- 1\n";
  EXPECT_TRUE(fails_with([&] { yaml(text + "-"); }, {"!odd"}));
  EXPECT_TRUE(fails_with([&] { yaml(text + "- 1"); }, {"250,000 words"}));
  EXPECT_TRUE(fails_with([&] { yaml(std::string(4'000'001, 'a')); }, {"limit of 4", "MB"}));
}

TEST(Value, SurvivesYamlAndJson) {
  const Value tree =
      Value::map({{"numbers", Value::list({0.1 + 0.2, 1e-300, 3.0, 1e22, INT64_MAX, true, {}})},
                  {"texts", Value::list({"3", "true", "", "~", "a: #00ff00", "*.tif", " x", "\xC3\xA9\n", "a,b"})},
                  {"7", Value::map()},
                  {std::string(250, '\1'), Value::list({Value::map({{std::string(250, '\2'), 1}, {"b", 2}})})},
                  {"nested", Value::list({Value::map({{"k", Value::list()}})})}});
  EXPECT_EQ(yaml(to_yaml(tree)), tree) << to_yaml(tree);
  EXPECT_EQ(parse_json(to_json(tree)), tree);
  EXPECT_TRUE(fails_with([] { yaml(std::string(251, 'k') + ": 1"); }, {"c.yaml:1", "250 bytes"}));
  EXPECT_TRUE(fails_with([] { to_yaml(Value::map({{std::string(251, 'k'), 1}})); }, {"250 bytes"}));
}

TEST(Config, MergesSectionsAndReplacesChoices) {
  const Config config = layered({"images: {list: a.txt, color: '#0000ff'}\ntrain: {epochs: 2, params: {a: 1, b: 2}}",
                                 "images: b.tif\ntrain: {limit: 1h 30m, params: {b: 3}}", "train:\n  # epochs: 9\n"});
  EXPECT_EQ(config.get(kFiles, "images"), std::vector<std::string>{"b.tif"});
  EXPECT_FALSE(config.find(kList, "images"));
  EXPECT_EQ(config.get(kColor, "images"), 255u);
  EXPECT_EQ(config.get(kEpochs), 2);
  EXPECT_EQ(config.get(kLimit), 5400);
  EXPECT_EQ(config.get(kParams), Value::map({{"a", 1}, {"b", 3}}));
}

TEST(Config, TildeUnsetsAKeyOrASection) {
  EXPECT_EQ(layered({"train: {epochs: 2}", "train: {epochs: ~}"}).get(kEpochs), 5);
  EXPECT_FALSE(layered({"train: {limit: 2}", "train: ~"}).find(kLimit));
}

TEST(Config, ThePlanYieldsToTheUser) {
  Config config = layered({"train: {epochs: 2}\nimages: a.tif"});
  config.plan(kEpochs, 7);
  config.plan(kLimit, "5m");
  config.plan(kList, "b.txt", "images");
  EXPECT_EQ(config.get(kEpochs), 2);
  EXPECT_EQ(config.get(kLimit), 300);
  EXPECT_FALSE(config.is_set_by_user(kLimit));
  EXPECT_FALSE(config.find(kList, "images"));
}

TEST(Config, ErrorsSayWhereWhatAndWhatToDo) {
  const auto refuses = [](const std::string& text, std::initializer_list<std::string> parts) {
    EXPECT_TRUE(fails_with([&] { layered({text}); }, parts)) << text;
  };
  refuses("train:\n  epocs: 3", {"c.yaml:2", "train.epocs", "did you mean 'epochs'"});
  refuses("epochs: 3", {"did you mean 'train.epochs'"});
  refuses("train:\n  epochs: 0", {"c.yaml:2", "train.epochs must be a whole number from 1 to 100, but got 0"});
  refuses("train: {epochs: 2.5}", {"whole number"});
  refuses("train: {limit: 5 parsecs}", {"such as 90s"});
  refuses("train: {limit: 1h30}", {"such as 90s"});
  refuses("train:\n  epochs:3", {"space after the colon"});
  refuses("images: {files: a, list: b}", {"both 'files' and 'list'"});
  refuses("- 1", {"a config must be a map"});
}

TEST(Layers, GoFromSiteToUserToFilesToOverrides) {
  const ScratchFolder folder;
  setenv("XDG_CONFIG_DIRS", (folder / "site").c_str(), 1);
  setenv("XDG_CONFIG_HOME", (folder / "user").c_str(), 1);
  folder.write("site/delta/delta.yaml", "train: {epochs: 1, limit: 1, params: {site: 1}}");
  folder.write("user/delta/delta.yaml", "train: {epochs: 2, limit: 2}");
  const auto file = folder.write("project/c.yaml", "train: {epochs: 3}\nimages: [a.tif, 'https://host/b.tif']");

  const Config config = load_layers(schema(), {{file}, {parse_assignment("train.params.width=8")}});
  EXPECT_EQ(config.get(kEpochs), 3);
  EXPECT_EQ(config.get(kLimit), 2);
  EXPECT_EQ(config.get(kParams), Value::map({{"site", 1}, {"width", 8}}));
  EXPECT_EQ(config.resolved()["images"]["files"],
            Value::list({(folder / "project/a.tif").string(), "https://host/b.tif"}));
  EXPECT_EQ(load_layers(schema(), {{file}, {parse_assignment("train.epochs=4")}}).get(kEpochs), 4);
  EXPECT_FALSE(load_layers(schema(), {{folder.write("run.yaml", "general: {resolved: true}")}}).find(kLimit));
}

TEST(Component, ChecksItsArguments) {
  const Option<int64_t> filters(integer(1), {.key = "filters", .required = true});
  const Schema arguments{&filters};
  const auto read = [&](const char* text) { return read_arguments(read_component(yaml(text), "layer"), arguments); };
  EXPECT_EQ(read("Conv: {filters: 3}").get(filters), 3);
  EXPECT_TRUE(fails_with([&] { read("Conv"); }, {"'filters' of Conv is missing"}));
  EXPECT_TRUE(fails_with([&] { read("Conv: {filter: 3}"); }, {"Conv does not take 'filter'", "'filters'"}));
  EXPECT_TRUE(fails_with([&] { read("Conv:\nfilters: 3"); }, {"indent it further"}));
}

}  // namespace
}  // namespace delta::config
