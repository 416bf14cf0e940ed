// The model files that real Keras wrote, and a way to run them.
#pragma once

#include "config/json.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/engine.h"
#include "ml/model/model.h"
#include "tests/support/checks.h"

namespace delta::testing {

inline std::filesystem::path keras_model(const std::string& name) {
  return std::filesystem::path(DELTA_KERAS_MODELS) / name;
}

// The values of the last layer.
inline std::vector<float> output_of(const ml::Model& model, const Shape& shape, const std::vector<float>& images) {
  Engine engine(make_cpu_backend(1));
  ml::store_weights(model.weights, engine);
  Graph graph;
  graph.add_output("output", ml::add_network(graph, model.network, shape, ml::Mode::inference).output);
  const auto machine = engine.load(std::move(graph));
  machine->let(ml::kImagesInput, TensorView::of(shape, images.data()));
  machine->run();
  const auto output = machine->output("output");
  return {output.floats().begin(), output.floats().end()};
}

inline std::vector<float> keras_values(const std::string& name) {
  config::Value expected = config::parse_json(contents_of(keras_model("expected.json")));
  std::vector<float> values;
  for (const config::Value& item : expected[name].items()) values.push_back(static_cast<float>(item.number()));
  return values;
}

inline ::testing::AssertionResult agree(const std::vector<float>& ours, const std::vector<float>& theirs,
                                        double tolerance) {
  if (ours.empty() || ours.size() != theirs.size()) {
    return ::testing::AssertionFailure() << ours.size() << " values for " << theirs.size();
  }
  for (size_t index = 0; index < ours.size(); ++index) {
    if (std::abs(ours[index] - theirs[index]) <= tolerance) continue;
    return ::testing::AssertionFailure() << "value " << index << " is " << ours[index] << ", not " << theirs[index];
  }
  return ::testing::AssertionSuccess();
}

inline ::testing::AssertionResult agrees_with_keras(const ml::Model& model, const std::string& name,
                                                    double tolerance = 1e-5) {
  return agree(output_of(model, {1, 4, 6, 3}, keras_values("image")), keras_values(name), tolerance);
}

}  // namespace delta::testing
