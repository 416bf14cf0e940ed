// Every layer against what Keras 2.11 gave for tests/keras/layer_cases.yaml, on the CPU backend.
#include <cmath>
#include <numeric>
#include <set>

#include "config/json.h"
#include "config/yaml.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/engine.h"
#include "delta/graph/ops/all.h"
#include "delta/graph/ops/autodiff.h"
#include "ml/networks/layer_kind.h"
#include "tests/support/checks.h"

namespace delta::ml {
namespace {

const Shape kBatch{2, 5, 4, 3};

// As in make_layer_fixtures.py.
Tensor pattern(const Shape& shape, const std::string& name) {
  std::vector<double> values(shape.elements());
  for (size_t index = 0; index < values.size(); ++index) {
    const auto step = static_cast<double>(index);
    values[index] = std::sin(step * step * 0.37 + step + std::accumulate(name.begin(), name.end(), 0)) +
                    (name.ends_with("variance") ? 1.5 : 0);
  }
  return {{shape}, values};
}

Network network_of(config::Value layers) {
  for (size_t index = 0; index < layers.items().size(); ++index) {
    layers.items()[index].members()[0].value["name"] = "layer" + std::to_string(index + 1);
  }
  layers.items().insert(layers.items().begin(), config::parse_yaml("Input: {shape: [5, 4, 3]}"));
  return read_layers(layers);
}

std::map<std::string, std::vector<double>> results_of(const Network& network, Mode mode) {
  Graph graph;
  NetworkValues values = add_network(graph, network, kBatch, mode);
  const Tensor upstream = pattern(graph.shape(values.output), "upstream");
  Value loss = sum(graph, multiply(graph, values.output, input(graph, "upstream", upstream.type())));
  if (values.penalty) loss = add(graph, loss, *values.penalty);
  graph.add_output("output", values.output);
  graph.add_output("loss", loss);
  values.trainable.push_back(values.images);
  const std::vector<Value> found = gradients(graph, loss, values.trainable);
  for (size_t index = 0; index < found.size(); ++index) {
    const auto* weight = graph.producer<ops::Parameter>(values.trainable[index]);
    graph.add_output(gradient_name(weight != nullptr ? weight->name : "images"), found[index]);
  }
  for (const NetworkValues::Assignment& update : values.assignments)
    graph.add(ops::Assign{}, {update.weight, update.value});

  Engine engine(make_cpu_backend(2));
  for (const WeightDeclaration& weight : values.weights)
    engine.parameters().set(weight.name, pattern(Shape(weight.shape), weight.name).view());
  const auto machine = engine.load(graph);
  machine->set(kImagesInput, pattern(kBatch, "images").view());
  machine->let("upstream", upstream.view());
  machine->run();
  std::map<std::string, std::vector<double>> results;
  for (const auto& [name, value] : graph.outputs()) results[name] = machine->output(name).to_doubles();
  for (const WeightDeclaration& weight : values.weights) {
    if (weight.name.find("moving") != std::string::npos)
      results[weight.name] = engine.parameters().get(weight.name).view().to_doubles();
  }
  return results;
}

TEST(KerasLayers, GiveKerasOutputsGradientsAndStatistics) {
  const config::Value cases = config::read_yaml_file(DELTA_KERAS_DIR "/layer_cases.yaml");
  config::Value expected = config::parse_json(testing::contents_of(DELTA_KERAS_DIR "/layers.json"));
  std::set<std::string> kinds;
  for (const config::Member& row : cases.members()) {
    SCOPED_TRACE(row.key);
    const Network network = network_of(row.value);
    for (const Layer& layer : network.layers) kinds.insert(layer.kind->name);
    auto results = results_of(network, row.key.ends_with("_inference") ? Mode::inference : Mode::training);
    EXPECT_EQ(results.size(), expected[row.key].members().size());
    for (const config::Member& wanted : expected[row.key].members()) {
      const std::vector<double>& got = results[wanted.key];
      ASSERT_EQ(got.size(), wanted.value.items().size()) << wanted.key;
      double scale = 1;
      double error = 0;
      for (size_t index = 0; index < got.size(); ++index) {
        scale = std::max(scale, std::abs(wanted.value.items()[index].number()));
        const double distance = std::abs(got[index] - wanted.value.items()[index].number());
        error = std::isnan(distance) ? INFINITY : std::max(error, distance);
      }
      EXPECT_LT(error, 3e-5 * scale) << wanted.key;
    }
  }
  // Keras lacks these; the tests of ONNX files hold them against PyTorch and ONNX Runtime.
  kinds.insert({"ResizingLike", "ChannelSlice", "ChannelPooling", "DepthToSpace", "EdgePadding2D", "Divide"});
  for (const LayerKind& kind : layer_kinds()) EXPECT_TRUE(kinds.contains(kind.name)) << kind.name << " has no case";
}

struct Drawn {
  std::vector<double> output;
  double penalty = 0;
};

// Of a batch of 40 x 6 x 5 x 8 twos.
Drawn drawn_by(const std::string& layers) {
  const Shape shape{40, 6, 5, 8};
  Graph graph;
  const NetworkValues values = add_network(
      graph, read_layers(config::parse_yaml("[Input: {shape: [~, ~, 8]}, " + layers + "]")), shape, Mode::training);
  graph.add_output("output", values.output);
  graph.add_output("penalty", values.penalty.value_or(scalar_like(graph, values.output, 0)));
  Engine engine(make_cpu_backend(1));
  const auto machine = engine.load(graph);
  machine->set(kImagesInput, Tensor({shape}, std::vector<double>(shape.elements(), 2)).view());
  machine->set(kRandomKeyInput, TensorView::of(random_key_type().shape, random_key(1, 2).data()));
  machine->set(kKlWeightInput, 1);
  machine->run();
  return {machine->output("output").to_doubles(), machine->output("penalty").at(0)};
}

void expect_spread(const std::vector<double>& values, double mean, double deviation) {
  double total = 0;
  double squares = 0;
  for (const double value : values) {
    total += value;
    squares += (value - mean) * (value - mean);
  }
  EXPECT_NEAR(total / static_cast<double>(values.size()), mean, 0.15 * deviation);
  EXPECT_NEAR(std::sqrt(squares / static_cast<double>(values.size())), deviation, 0.1 * deviation);
}

TEST(RandomLayers, HaveTheStatedSpread) {
  expect_spread(drawn_by("GaussianNoise: {stddev: 0.5}").output, 2, 0.5);
  const Drawn sample = drawn_by("GaussianSample: {inputs: [0, 0]}");
  expect_spread(sample.output, 2, std::exp(1.0));
  EXPECT_NEAR(sample.penalty, 8 * (4 + std::exp(2.0) - 1 - 2) / 2 / 9600, 1e-7);
  EXPECT_EQ(drawn_by("GaussianNoise: {stddev: 0.5, training: false}").output, std::vector<double>(9600, 2));

  // One draw serves a whole channel, or a whole sample.
  const std::vector<double> channels = drawn_by("SpatialDropout2D: {rate: 0.5}").output;
  const std::vector<double> samples = drawn_by("Dropout: {rate: 0.5, noise_shape: [~, 1, 1, 1]}").output;
  expect_spread(channels, 2, 2);
  EXPECT_EQ(std::set(samples.begin(), samples.end()), (std::set{0.0, 4.0}));
  for (size_t index = 0; index < channels.size(); ++index) {
    ASSERT_EQ(channels[index], channels[index / 240 * 240 + index % 8]);
    ASSERT_EQ(samples[index], samples[index / 240 * 240]);
  }
}

}  // namespace
}  // namespace delta::ml
