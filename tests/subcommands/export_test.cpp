#include "nasa/load_model.h"
#include "tests/subcommands/workspace.h"

namespace delta::testing {
namespace {

using Export = Workspace;

const std::string kFromKeras = std::string(DELTA_KERAS_MODELS) + "/branches.h5";

TEST_F(Export, ATrainedModelComesBackFromHdf5WithTheSameBytes) {
  succeeds(small_run({"--epochs", "1", "--steps", "2", "--output-dir", "run"}));
  succeeds({"export", "run", "model.h5"});
  succeeds({"export", "model.h5", "back.delta"});
  EXPECT_TRUE(contents_of(folder / "model.h5").starts_with("\x89HDF"));
  EXPECT_TRUE(contents_of(folder / "back.delta") == model_of("run"));
}

TEST_F(Export, AForeignModelKeepsThePreprocessingOfAConfigAndOtherwiseStaysForeign) {
  EXPECT_TRUE(
      mentions(succeeds({"export", kFromKeras, "bare.delta", "--threads", "1"}).err, {"preprocessing from a config"}));
  EXPECT_TRUE(ml::load_model(folder / "bare.delta").is_foreign);

  folder.write("scaled.yaml", "dataset: {images: {preprocess: [scale: {factor: 250}]}}");
  succeeds({"export", kFromKeras, "whole.delta", "scaled.yaml"});
  const ml::Model model = ml::load_model(folder / "whole.delta");
  EXPECT_FALSE(model.is_foreign);
  EXPECT_TRUE(mentions(ml::describe(model.inputs.preprocessing()), {"250"}));
}

TEST_F(Export, NothingIsOverwrittenOrLeftBehindByMistake) {
  std::filesystem::copy(kFromKeras, folder / "keras.h5");
  EXPECT_TRUE(refuses({"export", "keras.h5", "model.pt"}, 2, {"model.pt", ".delta, .h5 or .onnx"}));
  EXPECT_TRUE(refuses({"export", "keras.h5", "./keras.h5", "--overwrite"}, 1, {"the model itself"}));
  EXPECT_TRUE(refuses({"export", kFromKeras, "keras.h5"}, 1, {"--overwrite"}));
  EXPECT_TRUE(refuses({"export", "absent.h5", "model.delta"}, 1, {"absent.h5' does not exist"}));
}

}  // namespace
}  // namespace delta::testing
