// Calls of TensorFlow within a Keras model, against values worked out by hand.
#include <string>
#include <vector>

#include "nasa/load_model.h"
#include "tests/formats/keras_models.h"
#include "tests/support/keras_text.h"

namespace delta::ml {
namespace {

using testing::keras_layer;
using testing::KerasLayer;
using testing::tf_call;
using Floats = std::vector<float>;

class KerasOperations : public ::testing::Test {
 protected:
  Model load(const std::vector<KerasLayer>& layers) const {
    return load_model(folder.write("m.h5", testing::keras_file(layers)));
  }

  // For one pixel of the bands 2, -4 and 8.
  ::testing::AssertionResult gives(const std::vector<KerasLayer>& layers, const Floats& expected) const {
    return testing::agree(testing::output_of(load(layers), {1, 1, 1, 3}, {2, -4, 8}), expected, 1e-5);
  }

  static KerasLayer band(const std::string& name, int index) {
    return tf_call(name, "__operators__.getitem", "x",
                   "slice_spec: [{class_name: __ellipsis__}, " + std::to_string(index) + "]");
  }

  testing::ScratchFolder folder;
};

TEST_F(KerasOperations, ArithmeticWithConstantsWorksOnEitherSide) {
  EXPECT_TRUE(gives({tf_call("a", "math.truediv", "x", "y: 4.0, name: ~")}, {0.5, -1, 2}));
  EXPECT_TRUE(gives({tf_call("a", "math.subtract", "x", "y: [[[[1, 2, 3]]]]")}, {1, -6, 5}));
  EXPECT_TRUE(gives({{"a", "TFOpLambda", "{function: math.subtract}", "[[_CONSTANT_VALUE, -1, 1.0, {y: [x, 0, 0]}]]"}},
                    {-1, 5, -7}));
  EXPECT_TRUE(gives({{"a", "TFOpLambda", "{function: math.truediv}", "[[_CONSTANT_VALUE, -1, 8, {y: [x, 0, 0]}]]"}},
                    {4, -2, 1}));
  EXPECT_TRUE(gives({tf_call("a", "clip_by_value", "x", "clip_value_min: -1, clip_value_max: 5")}, {2, -1, 5}));
  EXPECT_TRUE(gives({tf_call("a", "math.pow", "x", "y: 3"), tf_call("b", "math.abs", "a")}, {8, 64, 512}));
  EXPECT_TRUE(
      gives({{"a", "TensorFlowOpLayer", "{node_def: {op: RealDiv}, constants: {'1': 2.0}}", "[[[x, 0, 0, {}]]]"}},
            {1, -2, 4}));
  EXPECT_TRUE(testing::agree(
      testing::output_of(load_model(testing::keras_model("op_lambda.h5")), {1, 1, 1, 3}, {2, -4, 8}), {4, -8, 16}, 0));
}

TEST_F(KerasOperations, ImagesAreAddedDividedAndJoined) {
  EXPECT_TRUE(
      gives({keras_layer("a", "ReLU", "x"), tf_call("b", "__operators__.add", "x", "y: [a, 0, 0]")}, {4, -4, 16}));
  EXPECT_TRUE(gives({band("red", 0), band("nir", -1), tf_call("d", "math.subtract", "nir", "y: [red, 0, 0]"),
                     tf_call("s", "__operators__.add", "nir", "y: [red, 0, 0]"),
                     tf_call("q", "math.truediv", "d", "y: [s, 0, 0]"), tf_call("e", "expand_dims", "q", "axis: -1")},
                    {0.6F}));
  EXPECT_TRUE(gives({tf_call("a", "math.reduce_mean", "x", "axis: -1, keepdims: true"),
                     tf_call("b", "math.reduce_max", "x", "axis: [3], keepdims: true"),
                     {"c", "TFOpLambda", "{function: concat}", "[[[a, 0, 0, {axis: -1}], [b, 0, 0, {axis: -1}]]]"}},
                    {2, 8}));
  EXPECT_TRUE(gives({tf_call("a", "__operators__.getitem", "x",
                             "slice_spec: [{class_name: __ellipsis__}, {start: ~, stop: ~, step: -1}]")},
                    {8, -4, 2}));
}

TEST_F(KerasOperations, BandsArePreparedAsKerasApplicationsAndNotebooksDo) {
  EXPECT_TRUE(gives({tf_call("a", "nn.bias_add", "x", "bias: [-1, -2, -3], data_format: NHWC")}, {1, -6, 5}));
  EXPECT_TRUE(gives({tf_call("a", "compat.v1.gather", "x", "indices: [2, 0], axis: -1, batch_dims: 0")}, {8, 2}));
  EXPECT_TRUE(gives({band("a", 0), tf_call("b", "math.log1p", "a"),
                     tf_call("c", "__operators__.getitem", "b", "slice_spec: [{class_name: __ellipsis__}, ~]"),
                     keras_layer("d", "ReLU", "c")},
                    {1.098612F}));
}

TEST_F(KerasOperations, PooledChannelsGetTheirAxesBack) {
  for (const KerasLayer& layer : {tf_call("b", "reshape", "a", "shape: [-1, 1, 1, 3]"),
                                  tf_call("b", "__operators__.getitem", "a", "slice_spec: [{}, ~, ~, {}]")}) {
    EXPECT_TRUE(gives({tf_call("a", "math.reduce_mean", "x", "axis: [1, 2]"), layer,
                       tf_call("c", "math.multiply", "x", "y: [b, 0, 0]")},
                      {4, 16, 64}));
  }
}

TEST_F(KerasOperations, AThresholdMayBeWrittenAsAMaskForViewers) {
  const std::vector<KerasLayer> cut{band("a", 0), tf_call("s", "math.sigmoid", "a"),
                                    tf_call("t", "math.greater_equal", "s", "y: 0.75")};
  for (const std::vector<KerasLayer>& end :
       {std::vector{tf_call("w", "where", "t", "x: 255.0, y: 0.0")},
        std::vector{tf_call("c", "cast", "t", "dtype: uint8"), tf_call("m", "math.multiply", "c", "y: 255")}}) {
    std::vector<KerasLayer> layers = cut;
    layers.insert(layers.end(), end.begin(), end.end());
    EXPECT_EQ(load(layers).output.threshold, 0.75);
    EXPECT_EQ(load(layers).classes.at(1).value, 255);
    EXPECT_TRUE(gives(layers, {0.880797F}));
  }
}

TEST_F(KerasOperations, AugmentationLayersChangeNothing) {
  EXPECT_TRUE(gives({keras_layer("a", "RandomFlip", "x", "mode: horizontal, seed: ~"),
                     keras_layer("b", "RandomRotation", "a", "factor: 0.1"),
                     keras_layer("c", "RandomBrightness", "b", "factor: [-0.2, 0.2], value_range: [0, 255]")},
                    {2, -4, 8}));
}

TEST_F(KerasOperations, AnOutputWhosePixelsAreLinedUpIsAMap) {
  const Model model = load({keras_layer("a", "Reshape", "x", "target_shape: [-1, 3]"),
                            keras_layer("b", "Activation", "a", "activation: softmax")});
  EXPECT_TRUE(model.shape().ends_in_softmax);
  EXPECT_EQ(model.classes.size(), 3);
}

TEST_F(KerasOperations, WhatWouldComeOutWrongIsRefusedByName) {
  const auto refused = [&](const std::vector<KerasLayer>& layers, const std::string& words) {
    return testing::fails_with([&] { load(layers); }, {words});
  };
  EXPECT_TRUE(refused({tf_call("a", "math.cumsum", "x")}, "tf.math.cumsum"));
  EXPECT_TRUE(refused({tf_call("a", "math.reduce_mean", "x", "axis: 1")}, "over the channels"));
  EXPECT_TRUE(refused({band("a", 0), keras_layer("b", "Softmax", "a")}, "without its axis of channels"));
  EXPECT_TRUE(refused({tf_call("a", "cast", "x", "dtype: int32")}, "whole numbers"));
  EXPECT_TRUE(refused({tf_call("a", "math.greater", "x", "y: 0"), keras_layer("b", "ReLU", "a")}, "threshold"));
  EXPECT_TRUE(refused({keras_layer("a", "RandomCrop", "x", "height: 2, width: 2")}, "RandomCrop"));
}

}  // namespace
}  // namespace delta::ml
