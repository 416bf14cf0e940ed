// A graph together with seeded values for its inputs and parameters, ready to run on any backend, and layers for it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "delta/engine.h"
#include "delta/graph/ops/all.h"

namespace delta::conformance {

using Results = std::map<std::string, std::vector<double>>;

struct Experiment {
  DType dtype = DType::f32;
  // Multiplies the rows and columns of images.
  int64_t zoom = 1;
  Graph graph;
  std::map<std::string, Tensor> inputs;
  std::map<std::string, Tensor> parameters;
  // The values that have gradients, by their names above.
  NamedValues variables;

  Value image(int64_t batch, int64_t rows, int64_t columns, int64_t channels, double low = -1, double high = 1);
  Value weight(const Shape& shape, double low = -1, double high = 1);
  // Scaled so that its output is about as large as its input.
  Value filter(Extent size, int64_t from, int64_t to);
  // A fifth are unlabelled.
  Value labels_for(Value image, int64_t classes);
  Value given(const TensorType& type, const std::vector<double>& values);
  Value key();

  void output(Value value);
  // Adds the output "loss", a random weighting of the outputs so far, and its gradient for every variable.
  void differentiate();

  std::shared_ptr<TapeMachine> load(Engine& engine, const CompileOptions& options = {}) const;
  // The outputs, and the parameters afterwards.
  Results run(const Backends& backends, const CompileOptions& options = {}, int runs = 1) const;

 private:
  Tensor random_tensor(const Shape& shape, double low, double high) const;
  Value add_input(const Tensor& tensor);
};

// The first result that differs by more than `tolerance` times its largest expected value; empty if there is none.
std::string difference(const Results& expected, const Results& actual, double tolerance);

inline constexpr ConvOptions kSame{.padding = Padding::same};

int64_t channels_of(const Experiment& e, Value image);
Value normalized(Experiment& e, Value image, bool training);
Value convolved(Experiment& e, Value image, Extent size, int64_t filters, const ConvOptions& options = kSame);
Value biased(Experiment& e, Value image);
// Convolution, batch norm on the batch's statistics or on stored ones, and ReLU.
Value conv_block(Experiment& e, Value image, int64_t filters, bool training);
// EfficientNet's block: a 1x1 and a depthwise convolution, each with batch norm and this activation, then
// squeeze-and-excite, a 1x1 convolution and a residual sum.
Value inverted_bottleneck(Experiment& e, Value image, int64_t filters, Function activation, bool training);
// A small U-Net that uses every fusion. Gives logits for three classes.
Value small_unet(Experiment& e, Value image, bool training);

}  // namespace delta::conformance
