// What the outputs of Keras and ONNX models are taken to mean, through the real program.
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "tests/subcommands/mapping_workspace.h"
#include "tests/support/keras_text.h"

#ifdef DELTA_ONNX_OPERATORS
#include "formats/onnx/graph_writer.h"
#include "nasa/load_model.h"
#endif

namespace delta::testing {
namespace {

using Values = std::vector<double>;
using Texts = std::map<std::string, std::string>;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

class ForeignModels : public Workspace {
 protected:
  // One row of five pixels, in three bands. The models hand some of these bands on.
  ForeignModels() {
    constexpr std::array<std::array<double, 5>, 3> kBands = {
        {{-3, 0, 0.25, 0.75, 2}, {-2, 3, -1, 1, -4}, {1, 1, 1, 1, 1}}};
    write_raster(folder / "i.tif",
                 {.rows = 1, .columns = 5, .bands = 3, .type = GDT_Float32, .value = [=](int, int column, int band) {
                    return kBands[band][column];
                  }});
  }

  Words command(const Words& settings) const {
    Words words = {"classify", model, "i.tif", "-o", "map.tif", "--probabilities", "p.tif", "--overwrite"};
    for (const std::string& setting : settings) words = words + Words{"--set", "dataset." + setting};
    return words;
  }

  Values map(const Words& settings = {}) {
    said = succeeds(command(settings)).err;
    EXPECT_FALSE(mentions(said, {"warning"}));
    return read_band(folder / "map.tif");
  }

  double probability(int pixel, int band = 1) const { return read_band(folder / "p.tif", band).at(pixel); }

  Words class_names() const {
    Words names;
    for (const imagery::MapClass& each : ml::load_model(folder / model).classes)
      names.push_back(std::to_string(each.value) + " " + each.name);
    return names;
  }

  std::string model;
  std::string said;
};

class KerasOutputs : public ForeignModels {
 protected:
  // The layers take the first `outputs` bands as `a`.
  void write(int outputs, const std::string& loss, std::vector<KerasLayer> layers = {}, Texts attributes = {}) {
    layers.insert(layers.begin(),
                  tf_call("a", "__operators__.getitem", "x",
                          "slice_spec: [{class_name: __ellipsis__}, {stop: " + std::to_string(outputs) + "}]"));
    if (!loss.empty()) attributes["training_config"] = config::to_json(config::parse_yaml("loss: " + loss));
    folder.write(model = "m.h5", keras_file(layers, attributes));
  }

  const std::string raw = "images.preprocess=[]";
  const std::string on_logits = "{class_name: BinaryCrossentropy, config: {from_logits: true}}";
  const KerasLayer squash = keras_layer("s", "Activation", "a", "activation: sigmoid");
};

TEST_F(KerasOutputs, TheRecordedLossSaysWhetherOneOutputIsALogit) {
  for (const std::string& loss : {on_logits, "[" + on_logits + "]", "{a: " + on_logits + "}"}) {
    write(1, loss);
    EXPECT_EQ(map({raw}), (Values{0, 1, 1, 1, 1})) << loss;
    EXPECT_NEAR(probability(0), sigmoid(-3), 1e-6);
  }
  for (const char* loss : {"binary_crossentropy", "{class_name: BinaryCrossentropy, config: {from_logits: false}}"}) {
    write(1, loss);
    EXPECT_EQ(map({raw}), (Values{0, 0, 0, 1, 1})) << loss;
  }
  write(1, on_logits, {squash});
  EXPECT_EQ(map({raw}), (Values{0, 1, 1, 1, 1}));
  EXPECT_NEAR(probability(0), sigmoid(-3), 1e-6);
}

TEST_F(KerasOutputs, ASavedModelRecordsItsLossToo) {
  const std::filesystem::path saved = folder / "saved";
  std::filesystem::copy(DELTA_KERAS_MODELS "/adapted.savedmodel", saved, std::filesystem::copy_options::recursive);
  EXPECT_FALSE(ml::load_model(saved).is_output_unclear);
  // The message keeps its length, as the loss takes the place of keys that are not read.
  std::string bytes = contents_of(saved / "keras_metadata.pb");
  const size_t start = bytes.find("\"expects_training_arg\"");
  const size_t length = bytes.find("\"class_name\"", start) - start;
  std::string loss =
      R"("training_config": {"loss": {"class_name": "BinaryCrossentropy", "config": {"from_logits": true}}},)";
  ASSERT_LE(loss.size(), length);
  loss.resize(length, ' ');
  folder.write("saved/keras_metadata.pb", bytes.replace(start, length, loss));
  EXPECT_TRUE(ml::load_model(saved).shape().ends_in_sigmoid);
}

TEST_F(KerasOutputs, OneBareOutputIsAskedAbout) {
  for (const char* loss : {"", "dice_loss", "mse"}) {
    write(1, loss);
    EXPECT_TRUE(refuses(command({raw}), 1, {"one output", "dataset.model_output", "dataset.quantity"})) << loss;
  }
  succeeds({"export", "m.h5", model = "m.delta"});
  EXPECT_TRUE(refuses(command({raw}), 1, {"dataset.model_output"}));
  EXPECT_EQ(map({raw, "model_output=logits"}), (Values{0, 1, 1, 1, 1}));
  EXPECT_EQ(map({raw, "model_output=probabilities"}), (Values{0, 0, 0, 1, 1}));
  EXPECT_TRUE(refuses(command({raw, "model_output=[logits, probabilities]"}), 1, {"both"}));
}

TEST_F(KerasOutputs, AnOutputForEachBandIsAClassByItsLossAndIsOtherwiseAskedAbout) {
  write(3, "{class_name: SparseCategoricalCrossentropy, config: {from_logits: true}}");
  EXPECT_EQ(map({raw}), (Values{2, 1, 2, 1, 0}));
  EXPECT_NEAR(probability(1, 2), std::exp(3) / (1 + std::exp(3) + std::exp(1)), 1e-6);
  write(3, "");
  EXPECT_TRUE(refuses(command({raw}), 1, {"dataset.classes", "--autoencoder"}));
  EXPECT_EQ(map({raw, "classes=[5, 6, 7]"}), (Values{7, 6, 7, 6, 5}));
}

TEST_F(KerasOutputs, ABinaryLossOnSeveralOutputsMakesThemIndependent) {
  write(2, on_logits);
  EXPECT_TRUE(refuses(command({raw}), 1, {"sigmoid", "multilabel"}));
  EXPECT_EQ(map({raw, "model_output=multilabel"}), (Values{0, 2, 1, 2, 1}));
  EXPECT_NEAR(probability(0, 2), sigmoid(-2), 1e-6);
  write(2, "categorical_crossentropy", {squash});
  EXPECT_EQ(map({raw}), (Values{1, 1, 0, 1, 0}));
}

TEST_F(KerasOutputs, ALastClampThresholdOrLogarithmIsUnderstood) {
  write(1, "", {keras_layer("r", "ReLU", "a", "max_value: 1")});
  EXPECT_EQ(map({raw}), (Values{0, 0, 0, 1, 1}));
  write(1, "", {squash, tf_call("g", "math.greater", "s", "y: 0.6"), tf_call("c", "cast", "g", "dtype: uint8")});
  EXPECT_EQ(map({raw}), (Values{0, 0, 0, 1, 1}));
  EXPECT_NEAR(probability(0), sigmoid(-3), 1e-6);
  write(2, "", {tf_call("l", "nn.log_softmax", "a"), tf_call("m", "math.argmax", "l", "axis: -1")});
  EXPECT_EQ(map({raw}), (Values{1, 1, 0, 1, 0}));
  EXPECT_NEAR(probability(0, 2), sigmoid(1), 1e-6);
}

TEST_F(KerasOutputs, AModelThatScalesItsInputTakesRawValuesAndAnotherAsks) {
  write(1, on_logits, {tf_call("d", "math.truediv", "a", "y: 255")});
  map();
  EXPECT_NEAR(probability(4), sigmoid(2.0 / 255), 1e-6);
  write(1, on_logits, {keras_layer("r", "Rescaling", "a", "scale: 2, offset: -1")});
  EXPECT_TRUE(refuses(command({}), 1, {"dataset.images.preprocess"}));
}

TEST_F(KerasOutputs, NasaDeltasDefaultPreprocessingGoesWithAConfigOnly) {
  write(1, "", {squash}, {{"delta", "dataset: {classes: 2}"}});
  EXPECT_TRUE(refuses(command({}), 1, {"dataset.images.preprocess", "[scale]"}));
  folder.write("nasa.yaml", "dataset: {classes: 2}");
  EXPECT_TRUE(mentions(succeeds(command({}) + Words{"nasa.yaml"}).err, {"divided by 1024"}));
  EXPECT_NEAR(probability(4), sigmoid(2.0 / 1024), 1e-6);
  write(1, "", {squash}, {{"delta", "dataset: {classes: ["}});
  EXPECT_TRUE(refuses(command({raw}), 1, {"cannot be read", "dataset.classes"}));
}

#ifdef DELTA_ONNX_OPERATORS

class OnnxOutputs : public ForeignModels {
 protected:
  struct Node {
    std::string type;
    Values operands = {};  // after the node before
    ml::onnx::NodeAttributes attributes = {};
  };

  // The nodes follow each other, from the first `outputs` bands.
  void write(int64_t outputs, const std::vector<Node>& nodes, const Texts& metadata = {},
             bool has_channels_last = false) {
    ::onnx::ModelProto file;
    file.add_opset_import()->set_version(13);
    ::onnx::ValueInfoProto& input = *file.mutable_graph()->add_input();
    input.set_name("x");
    for (const int size : has_channels_last ? std::array{1, 0, 0, 3} : std::array{1, 3, 0, 0})
      input.mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim()->set_dim_value(size);
    ml::onnx::GraphWriter out(*file.mutable_graph());
    std::string last =
        out.node("Slice", {"x", out.integers({0}), out.integers({outputs}), out.integers({has_channels_last ? 3 : 1})});
    for (const Node& node : nodes) {
      Words operands = {last};
      for (const double number : node.operands) operands.push_back(out.number(number));
      last = out.node(node.type, operands, node.attributes);
    }
    file.mutable_graph()->add_output()->set_name(last);
    for (const auto& [key, value] : metadata) {
      file.add_metadata_props()->set_key(key);
      file.mutable_metadata_props()->rbegin()->set_value(value);
    }
    folder.write(model = "m.onnx", file.SerializeAsString());
  }

  static Node along_channels(const char* type) { return {type, {}, {{"axis", int64_t{1}}}}; }

  const Node squash{"Sigmoid"};
  const Node to_bytes{"Cast", {}, {{"to", int64_t{::onnx::TensorProto::UINT8}}}};
};

TEST_F(OnnxOutputs, ABareOutputIsSaidToBeALogitUnlessItCannotBeOne) {
  write(1, {});
  EXPECT_EQ(map(), (Values{0, 1, 1, 1, 1}));
  EXPECT_TRUE(mentions(said, {"taken as logits [dataset.model_output]"}));
  EXPECT_EQ(map({"model_output=probabilities"}), (Values{0, 0, 0, 1, 1}));
  write(1, {{"Relu"}});
  EXPECT_TRUE(refuses(command({}), 1, {"dataset.model_output"}));
}

TEST_F(OnnxOutputs, AClampToZeroAndOneGivesProbabilities) {
  for (const std::vector<Node>& nodes :
       std::vector<std::vector<Node>>{{{"Clip", {0, 1}}},
                                      {{"Relu"}, {"Min", {1}}},
                                      {{"Mul", {6}}, {"Clip", {0, 6}}, {"Div", {6}}},
                                      {{"HardSigmoid", {}, {{"alpha", 1.0}, {"beta", 0.0}}}}}) {
    write(1, nodes);
    EXPECT_EQ(map(), (Values{0, 0, 0, 1, 1})) << nodes[0].type;
    EXPECT_NEAR(probability(2), 0.25, 1e-6);
  }
  EXPECT_TRUE(refuses(command({"model_output=logits"}), 1, {"no logits"}));
}

TEST_F(OnnxOutputs, ALastThresholdGivesItsMaskAndKeepsTheProbabilities) {
  const std::vector<std::pair<std::vector<Node>, Values>> cases = {
      {{{"Greater", {0.25}}, to_bytes}, {0, 0, 0, 1, 1}},
      {{{"GreaterOrEqual", {0.25}}}, {0, 0, 1, 1, 1}},
      {{{"Less", {0.25}}}, {1, 1, 0, 0, 0}},
      {{{"Mul", {100}}, {"Greater", {150}}, {"Where", {1, 0}}}, {0, 0, 0, 0, 1}},
      {{squash, {"Round"}}, {0, 0, 1, 1, 1}},
      {{squash, {"Greater", {0.6}}, {"Not"}}, {1, 1, 1, 0, 0}},
      {{squash, {"Greater", {0.7}}, to_bytes, {"Mul", {255}}}, {0, 0, 0, 0, 255}}};
  for (const auto& [nodes, expected] : cases) {
    write(1, nodes);
    EXPECT_EQ(map(), expected) << nodes[0].type << " to " << nodes.back().type;
  }
  EXPECT_NEAR(probability(3), sigmoid(0.75), 1e-6);
  succeeds({"export", "m.onnx", model = "m.delta", "--set", "dataset.classes=[3, 4]"});
  EXPECT_EQ(map(), (Values{3, 3, 3, 3, 4}));
  write(1, {{"Round"}});
  EXPECT_TRUE(refuses(command({}), 1, {"no probabilities"}));
  write(1, {{"Greater", {0}}, to_bytes, squash});
  EXPECT_TRUE(refuses(command({}), 1, {"at a model's end"}));
}

TEST_F(OnnxOutputs, ALastLogSoftmaxOrArgMaxKeepsTheProbabilities) {
  for (const std::vector<Node>& nodes : std::vector<std::vector<Node>>{{along_channels("LogSoftmax")},
                                                                       {along_channels("LogSoftmax"), {"Exp"}},
                                                                       {along_channels("Softmax"), {"Log"}},
                                                                       {along_channels("ArgMax"), to_bytes}}) {
    write(2, nodes);
    EXPECT_EQ(map(), (Values{1, 1, 0, 1, 0}));
    EXPECT_NEAR(probability(0, 2), sigmoid(1), 1e-6);
  }
  write(2, {{"Softmax"}}, {}, true);
  EXPECT_EQ(map(), (Values{1, 1, 0, 1, 0}));
}

TEST_F(OnnxOutputs, ASigmoidForEachClassIsAskedAboutUnlessTheFileOrTheClassesTell) {
  const Values highest = {1, 1, 0, 1, 0};
  const Values with_background = {0, 2, 1, 2, 1};
  write(2, {squash});
  EXPECT_TRUE(refuses(command({}), 1, {"sigmoid", "multilabel", "exclusive"}));
  EXPECT_EQ(map({"model_output=exclusive"}), highest);
  EXPECT_EQ(map({"model_output=multilabel"}), with_background);
  succeeds(command({"model_output=multilabel"}) + Words{"--confidence", "sure.tif"});
  EXPECT_NEAR(read_band(folder / "sure.tif")[0], 1 - sigmoid(-2), 1e-6);
  EXPECT_NEAR(read_band(folder / "sure.tif")[1], sigmoid(3), 1e-6);
  EXPECT_EQ(map({"classes={5: roof, 6: road, 9: other}"}), (Values{9, 6, 5, 6, 5}));
  EXPECT_EQ(map({"model_output=multilabel", "classes={5: roof, 6: road}"}), (Values{0, 6, 5, 6, 5}));
  write(2, {});
  EXPECT_EQ(map({"model_output=multilabel"}), with_background);
  write(2, {{"Clip", {0, 1}}});
  EXPECT_TRUE(refuses(command({}), 1, {"clamp", "multilabel", "exclusive"}));
  EXPECT_EQ(map({"model_output=multilabel"}), (Values{0, 2, 0, 2, 1}));
  write(2, {squash, along_channels("ArgMax")});
  EXPECT_EQ(map(), highest);
  write(2, {squash, {"Greater", {0.6}}});
  EXPECT_EQ(map(), (Values{0, 2, 0, 2, 1}));
  write(2, {squash}, {{"class_names", R"({"0": "_background", "1": "road"})"}});
  EXPECT_EQ(map(), highest);
  write(2, {squash}, {{"class_names", R"({"0": "roof", "1": "road"})"}});
  EXPECT_EQ(map({"model_output=multilabel"}), (Values{2, 1, 0, 1, 0}));
}

TEST_F(OnnxOutputs, ClassNamesComeFromTheMetadataInAnyUsualForm) {
  for (const auto& [key, text] : Texts{{"class_names", R"({"1": "water", "0": "dry land"})"},
                                       {"names", "{0: 'dry land', 1: 'water'}"},
                                       {"id2label", R"({"0": "dry land", "1": "water"})"},
                                       {"label2id", R"({"water": 1, "dry land": 0})"},
                                       {"classes", "['dry land', 'water']"},
                                       {"labels", "dry land, water"}}) {
    for (const int outputs : {1, 2}) {
      write(outputs, {}, {{key, text}});
      EXPECT_EQ(class_names(), (Words{"0 dry land", "1 water"})) << key;
    }
  }
  map();
  EXPECT_TRUE(mentions(contents_of(folder / "map.tif.aux.xml"), {"dry land"}));
  write(1, {squash}, {{"class_names", R"({"0": "water"})"}});
  EXPECT_EQ(class_names(), (Words{"0 background", "1 water"}));
  write(3, {}, {{"classes", "3"}, {"labels", "[[]"}});
  EXPECT_EQ(class_names(), (Words{"0 class 0", "1 class 1", "2 class 2"}));
}

TEST_F(OnnxOutputs, DeepnessMetadataGivesThePreprocessingThresholdAndResolution) {
  Texts metadata = {{"model_type", "\"Segmentor\""}, {"resolution", "50"}};
  write(1, {squash}, metadata);
  map();
  EXPECT_NEAR(probability(4), sigmoid(2.0 / 255), 1e-6);
  EXPECT_EQ(ml::load_model(folder / model).inputs.pixel_size, 0.5);
  metadata.insert(
      {{"standardization_mean", "[0.002, 0, 0]"}, {"standardization_std", "[0.004, 1, 1]"}, {"seg_thresh", "0.7"}});
  write(1, {squash}, metadata);
  EXPECT_EQ(map(), (Values{0, 0, 0, 0, 1}));
  EXPECT_NEAR(probability(4), sigmoid((2.0 / 255 - 0.002) / 0.004), 1e-5);
  map({"images.preprocess=[]"});
  EXPECT_NEAR(probability(4), sigmoid(2), 1e-6);
  write(1, {}, {{"model_type", "\"Regressor\""}, {"reg_output_scaling", "510"}});
  succeeds({"classify", model, "i.tif", "-o", "value.tif"});
  EXPECT_NEAR(read_band(folder / "value.tif")[4], 4, 1e-5);
}

TEST_F(OnnxOutputs, ModelsWithOtherThresholdsOrUnitsAreNotAveraged) {
  write(1, {squash, {"Greater", {0.7}}});
  std::filesystem::rename(folder / model, folder / "strict.onnx");
  write(1, {squash});
  EXPECT_TRUE(refuses(command({}) + Words{"--with", "strict.onnx"}, 1, {"from 0.7 on"}));
  ml::Model own = threshold_model();
  save_model(own, folder / (model = "own.delta"));
  own.inputs.bands[0] = {1, "", 5000, 2000, 1000, 9000};
  save_model(own, folder / "counts.delta");
  EXPECT_TRUE(refuses(command({}) + Words{"--with", "counts.delta"}, 1, {"values from 1000 to 9000"}));
}

TEST_F(OnnxOutputs, ModelsOfTheRarerOperatorsAreFineTunedForOtherClasses) {
  for (const std::string name : {"spatial_attention", "depth_to_space_crd", "channel_norm", "band_ratio", "gather",
                                 "edge_padding", "resize_10_linear", "mean_ceiling"}) {
    write_raster(
        folder / "four.tif",
        {.rows = 52, .columns = 45, .bands = 4, .type = GDT_Float32, .value = [](int row, int column, int band) {
           return (row * 3 + column * band) % 7;
         }});
    succeeds({"train", "--image", "four.tif", "--label", "labels/a.tif", "--init",
              DELTA_ONNX_OPERATORS "/" + name + ".onnx", "--set", "train.total_steps=2", "--set", "io.tile_size=24",
              "--set", "dataset.classes=[10, 80, 90, 91, 92]", "--output-dir", name});
    EXPECT_EQ(ml::load_model(folder / name).shape().output_channels, 5) << name;
  }
}

#endif

}  // namespace
}  // namespace delta::testing
