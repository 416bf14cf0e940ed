// Files that each version of the format stored, which every later delta must open. They are never written again.
#include "ml/model/model.h"
#include "runs/folder/run_record.h"
#include "tests/subcommands/workspace.h"

namespace delta::testing {
namespace {

namespace fs = std::filesystem;

const fs::path kFormats = fs::path(DELTA_SOURCE_FOLDER) / "tests/formats";

std::vector<std::string> stored_versions() {
  std::vector<std::string> versions = names_in(kFormats);
  std::erase_if(versions, [](const std::string& name) { return !fs::is_directory(kFormats / name); });
  return versions;
}

class StoredFormat : public Workspace, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { fs::copy(kFormats / GetParam(), folder.path(), fs::copy_options::recursive); }

  double distance_from_stored(const std::string& model) const {
    succeeds({"classify", model, "image.tif", "-o", "map.tif", "--probabilities", "again.tif", "--overwrite"});
    const std::vector<double> stored = read_band(folder / "probabilities.tif", 2);
    const std::vector<double> again = read_band(folder / "again.tif", 2);
    double largest = 0;
    for (size_t index = 0; index < stored.size(); ++index) {
      const double distance = std::abs(stored[index] - again.at(index));
      if (!(distance <= largest)) largest = distance;
    }
    return largest;
  }
};

TEST_P(StoredFormat, ModelsGiveTheProbabilitiesThatTheyGaveThen) {
  EXPECT_LT(distance_from_stored("model.delta"), 1e-4);
  EXPECT_LT(distance_from_stored("model.h5"), 1e-4);
  EXPECT_LT(distance_from_stored("model.onnx"), 1e-4);
  EXPECT_TRUE(mentions(succeeds({"info", "model.delta"}).out, {"smooth", "rough"}));
}

// Another processor rounds differently, so the end is close and not equal.
TEST_P(StoredFormat, AStoppedRunGoesOnToTheModelThatItReachedThen) {
  EXPECT_GT(distance_from_stored("run"), 0.05);
  succeeds({"info", "run"});
  succeeds({"train", "config.yaml", "--resume", "run"});
  EXPECT_LT(distance_from_stored("run"), 0.005);
}

TEST_P(StoredFormat, ARunKnowsItsTask) {
  EXPECT_EQ(ml::read_record(folder / "run").value().task(), ml::classes_task());
}

INSTANTIATE_TEST_SUITE_P(Versions, StoredFormat, ::testing::ValuesIn(stored_versions()),
                         [](const auto& version) { return version.param; });

TEST_F(Workspace, TheVersionThatIsWrittenHasItsStoredFiles) {
  succeeds(small_run({"--epochs", "1", "--output-dir", "run"}));
  const std::string key = R"("delta.version":")";
  const std::string bytes = model_of("run");
  const int version = std::stoi(bytes.substr(bytes.find(key) + key.size()));
  EXPECT_TRUE(fs::exists(kFormats / std::to_string(version))) << "add them with tests/formats/make.sh";
}

}  // namespace
}  // namespace delta::testing
