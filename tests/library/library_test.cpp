#include <delta/delta.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <thread>

namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

class Library : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "delta-test-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
    for (const char* variable : {"XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"}) setenv(variable, folder.c_str(), 1);
    unsetenv("MLFLOW_TRACKING_URI");
    delta::set_message_handler([this](std::string_view text) { messages += text; });
  }
  void TearDown() override {
    delta::set_message_handler({});
    fs::remove_all(folder);
  }

  const fs::path stored = fs::path(DELTA_SOURCE_FOLDER) / "tests/formats/1";
  fs::path folder;
  std::string messages;
};

TEST_F(Library, TrainsOnceAndGivesTheModel) {
  const delta::Settings settings{{stored / "config.yaml"}, {"dataset.classes={10: low, 80: high}"}};
  const fs::path file = delta::train(settings, folder / "run");
  const delta::Model model(file);
  EXPECT_EQ(model.band_count(), 2);
  ASSERT_EQ(model.classes().size(), 2U);
  EXPECT_EQ(model.classes()[1].value, 80);
  EXPECT_EQ(model.classes()[1].name, "high");

  const fs::file_time_type written = fs::last_write_time(file);
  EXPECT_EQ(delta::train(settings, folder / "run"), file);
  EXPECT_EQ(fs::last_write_time(file), written);
  EXPECT_NE(messages.find("has finished"), std::string::npos) << messages;
}

TEST_F(Library, WritesWhatTheSettingsAskForAndKeepsWhatIsThere) {
  const delta::Model model(stored / "model.h5",
                           {.assignments = {"evaluate.confidence=" + (folder / "c.tif").string()}});
  const Paths both = {folder / "map.tif", folder / "c.tif"};
  EXPECT_EQ(model.classify(stored / "image.tif", both[0]), both);
  EXPECT_THROW(model.classify(stored / "image.tif", both[0]), delta::Failure);
  EXPECT_EQ(model.classify(stored / "image.tif", both[0], delta::Existing::overwrite), both);
}

TEST_F(Library, ServesSeveralThreads) {
  const delta::Model model(stored / "model.delta");
  {
    const std::jthread other([&] { model.classify(stored / "image.tif", folder / "a.tif"); });
    model.classify(stored / "image.tif", folder / "b.tif");
  }
  EXPECT_EQ(fs::file_size(folder / "a.tif"), fs::file_size(folder / "b.tif"));
}

TEST_F(Library, FailuresHaveACauseAndARemedy) {
  try {
    delta::train({.assignments = {"train.epoch=1"}}, folder / "run");
    FAIL();
  } catch (const delta::Failure& failure) {
    EXPECT_NE(std::string(failure.what()).find("train.epoch"), std::string::npos);
    EXPECT_NE(failure.hint().find("epochs"), std::string::npos);
  }
  EXPECT_THROW(delta::Model(folder / "absent.delta"), delta::Failure);
}

}  // namespace
