// The manual: its generated pages are fresh, its links lead somewhere, and its examples work.
#include "subcommands/manual/manual.h"

#include <regex>

#include "base/wording.h"
#include "runs/config/options.h"
#include "subcommands/command_line.h"
#include "subcommands/commands.h"
#include "tests/subcommands/workspace.h"
#include "tests/support/manual.h"
#include "tests/support/shell.h"
#include "tests/support/vectors.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

TEST(Manual, ReferencesAreThoseOfTheDeclarations) {
  EXPECT_TRUE(is_up_to_date("commands.md", "# Commands", cli::command_reference(cli::all_commands())));
  EXPECT_TRUE(is_up_to_date("layers.md", "| Layer | Arguments and defaults |", cli::layer_reference()));
  EXPECT_TRUE(is_up_to_date("config.md", "| Key | Value |", ml::config_reference()));
}

bool has_heading(const fs::path& page, const std::string& anchor) {
  std::ifstream lines(page);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#')) continue;
    std::string name = lower_case(trimmed(line, "# "));
    std::erase_if(name, [](char letter) { return std::isalnum(letter) == 0 && std::strchr(" -_", letter) == nullptr; });
    std::ranges::replace(name, ' ', '-');
    if (name == anchor) return true;
  }
  return false;
}

TEST(Manual, LinksLeadToPagesAndHeadingsThatExist) {
  const std::regex link(R"(\]\(([^):#]*)(#([^)]*))?\))");
  const std::string readme = contents_of(pages_of_manual().front());
  for (const fs::path& page : pages_of_manual()) {
    const std::string text = contents_of(page);
    for (std::sregex_iterator match(text.begin(), text.end(), link), end; match != end; ++match) {
      const fs::path target = match->length(1) == 0 ? page : page.parent_path() / match->str(1);
      EXPECT_TRUE(fs::exists(target) && (match->length(3) == 0 || has_heading(target, match->str(3))))
          << page.filename() << ": " << match->str();
    }
    EXPECT_TRUE(page == pages_of_manual().front() || mentions(readme, {"docs/" + page.filename().string()})) << page;
  }
}

TEST(Manual, BashCompletesCommandsAndTheirOwnFlags) {
  const ScratchFolder folder;
  folder.write("delta.bash", cli::bash_completions(cli::all_commands()));
  const auto completed = [&](const std::string& words) {
    return run_script(folder.path(), "source delta.bash; COMP_WORDS=(delta " + words +
                                         "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _delta; echo ${COMPREPLY[*]}")
        .out;
  };
  EXPECT_EQ(completed("cla"), "classify\n");
  EXPECT_EQ(completed("--quiet train test --time"), "--time-limit\n");
  EXPECT_EQ(completed("classify --time"), "\n");
  EXPECT_EQ(completed("demo --thr"), "--threads\n");
  EXPECT_EQ(completed("demo cla"), "\n");
}

// A `bash` block needs a cluster, a bucket, a download or a person. Its commands are read, and not run.
TEST(Manual, CommandsThatCannotRunHereAreWellFormed) {
  const ScratchFolder folder;
  const std::vector<cli::Command> commands = cli::all_commands();
  for (const Example& example : examples_in_manual("bash")) {
    std::istringstream lines(std::regex_replace(example.text, std::regex(R"(\\\n)"), ""));
    for (std::string line; std::getline(lines, line);) {
      std::smatch match;
      if (!std::regex_search(line, match, std::regex("(^|  )delta (\\w+)(.*)"))) continue;
      std::istringstream printed(run_script(folder.path(), "printf '%s\\n' " + match.str(3)).out);
      Words words;
      for (std::string word; std::getline(printed, word);) words.push_back(word);
      const auto command = std::ranges::find(commands, match.str(2), &cli::Command::name);
      ASSERT_NE(command, commands.end()) << example.place();
      EXPECT_NO_THROW(cli::parse_arguments(*command, words)) << example.place();
    }
  }
}

// The files that the examples name.
class Examples : public ::testing::Test {
 protected:
  static constexpr int kSide = 96;

  void SetUp() override {
    const auto zone = [](int row, int column) { return (row / 24 + column / 24) % 2; };
    const auto write = [&](const std::string& name, int first_row, int bands, int low, int high) {
      RasterRecipe recipe = image_at(first_row, 0, kSide, kSide);
      recipe.bands = bands;
      recipe.value = [=](int row, int column, int band) {
        return (zone(row, column) == 0 ? low : high) + (bands > 1 ? (row * 7 + column * 3 + band) % 9 : 0);
      };
      write_raster(folder / name, recipe);
    };
    for (const char* name : {"scene.tif", "scenes/a.tif", "tiles/a.tif", "training/images/a.tif"})
      write(name, 0, 3, 40, 90);
    for (const char* name : {"other.tif", "tiles/b.tif", "more_scenes/b.tif", "test/images/b.tif"})
      write(name, kSide, 3, 40, 90);
    for (const char* name : {"mask.tif", "truth.tif", "lidar.tif", "training/masks/a.tif"}) write(name, 0, 1, 1, 2);
    for (const char* name : {"other_lidar.tif", "test/masks/b.tif"}) write(name, kSide, 1, 1, 2);
    for (int index = 2; index < 7; ++index) {
      write(fmt::format("training/images/{}.tif", index), index * kSide, 3, 40, 90);
      write(fmt::format("training/masks/{}.tif", index), index * kSide, 1, 1, 2);
    }
    std::vector<FeatureRecipe> fields;
    for (int index = 0; index < 16; ++index) {
      const int row = index / 4 * 24;
      const int column = index % 4 * 24;
      fields.push_back({rectangle(row + 4, column + 4, 16, 16), zone(row, column) == 0 ? "maize,10" : "wheat,30"});
    }
    for (const char* name : {"fields.gpkg", "plots.gpkg"})
      write_vectors(folder / name, fields, {"-a_srs", kUtm}, "crop,biomass");
    folder.write("dataset.yaml", "dataset: {images: training/images, labels: training/masks}\n");
    folder.write("network.yaml", kSmallRun);
    folder.write("crops.yaml",
                 "include: dataset.yaml\ntest: {images: test/images, labels: test/masks}\n"
                 "evaluate: {images: scenes, output: evaluated}\n");
    // The user's own file keeps every run short.
    folder.write("home/delta/delta.yaml", "train: {epochs: 1, steps: 2, batch_size: 2}\n");
  }

  // The examples of a page are alternatives, which may have the same output.
  Outcome run(const std::string& script) const {
    return run_script(folder.path(),
                      "export XDG_CONFIG_HOME=$PWD/home\ndelta() { command delta \"$@\" --overwrite; }\n" + script);
  }

  ScratchFolder folder;
};

TEST_F(Examples, InShellBlocksRun) {
  const Outcome prepared = run("delta train crops.yaml -o model.delta; delta export model.delta nasa.h5");
  ASSERT_EQ(prepared.status, 0) << prepared.err;
  for (const Example& example : examples_in_manual("sh")) {
    const ScratchFolder copy;
    fs::copy(folder.path(), copy.path(), fs::copy_options::recursive);
    std::string script = "cd '" + copy.path().string() + "'\n";
    // A page may give a file, named in its first line, and go on from its earlier blocks.
    for (const Example& file : examples_in_manual("yaml")) {
      if (file.page == example.page && file.line < example.line && file.text.starts_with("# "))
        copy.write(file.text.substr(2, file.text.find('\n') - 2), file.text);
    }
    const Outcome outcome = run(script + example.text);
    EXPECT_EQ(outcome.status, 0) << example.place() << "\n" << outcome.err;
  }
}

TEST_F(Examples, InYamlBlocksAreConfigsOrNetworks) {
  folder.write("common/empty.yaml", "{}");
  fs::copy(DELTA_SOURCE_FOLDER "/tests/onnx/fixtures/encoder.onnx", folder / "resnet34.onnx");
  ASSERT_EQ(run("delta train --autoencoder --image scenes --set train.network=autoencoder -o encoder.h5").status, 0);
  for (const Example& example : examples_in_manual("yaml")) {
    folder.write("example.yaml", example.text);
    const bool is_network = ("\n" + example.text).find("\nlayers:") != std::string::npos;
    const Outcome outcome =
        run_delta(folder.path(), is_network ? Words{"build", "--bare", "--bands", "3", "--set", "dataset.classes=2",
                                                    "--set", "train.network.yaml_file=example.yaml"}
                                            : Words{"dump", "example.yaml"});
    EXPECT_EQ(outcome.status, 0) << example.place() << "\n" << outcome.err;
  }
}

}  // namespace
}  // namespace delta::testing
