// Each form of an operator against ONNX Runtime. tests/onnx/make_operator_fixtures.py writes the files.
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "formats/keras/keras_file.h"
#include "nasa/load_model.h"
#include "tests/formats/keras_models.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

class OnnxOperators : public ::testing::Test {
 protected:
  OnnxOperators() {
    const config::Value all =
        config::parse_json(testing::contents_of(fs::path(DELTA_ONNX_OPERATORS) / "expected.json"));
    for (const auto& [name, numbers] : all.members()) {
      std::vector<float>& values = name == "image" ? image : expected[name];
      for (const config::Value& number : numbers.items()) values.push_back(static_cast<float>(number.number()));
    }
  }

  static Model load(const std::string& name) { return load_model(fs::path(DELTA_ONNX_OPERATORS) / (name + ".onnx")); }

  ::testing::AssertionResult agrees(const Model& model, const std::string& name) const {
    return testing::agree(testing::output_of(model, {1, 4, 6, 4}, image), expected.at(name), 3e-5) << " in " << name;
  }

  std::vector<float> image;
  std::map<std::string, std::vector<float>> expected;
  testing::ScratchFolder folder;
};

TEST_F(OnnxOperators, GiveWhatOnnxRuntimeGivesAlsoOnceSaved) {
  ASSERT_GT(expected.size(), 50);
  for (const auto& [name, values] : expected) {
    SCOPED_TRACE(name);
    const Model model = load(name);
    EXPECT_TRUE(agrees(model, name));
    EXPECT_TRUE(model.shape().footprint.is_local);
    save_model(model, folder / "m.onnx");
    save_model(load_model(folder / "m.onnx"), folder / "m.delta");
    EXPECT_TRUE(agrees(load_model(folder / "m.delta"), name));
  }
}

TEST_F(OnnxOperators, ThatKerasLacksAreWrittenForItAsCallsOfTensorFlow) {
  for (const std::string name : {"slice_backwards", "band_ratio", "gelu_tanh", "depth_to_space_dcr",
                                 "spatial_attention", "channel_norm", "log_softmax_within", "edge_padding"}) {
    Model model = load(name);
    model.output.logits = false;
    save_model(model, folder / "m.h5");
    EXPECT_TRUE(agrees(load_model(folder / "m.h5"), name));
    keras::File file = keras::read_hdf5(folder / "m.h5");
    file.attributes.erase("delta.description");
    EXPECT_TRUE(agrees(load_model(folder.write("bare.h5", keras::encode_hdf5(file))), name));
  }
}

}  // namespace
}  // namespace delta::ml
