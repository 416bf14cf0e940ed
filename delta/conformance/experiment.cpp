#include "delta/conformance/experiment.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "delta/graph/ops/autodiff.h"

namespace delta::conformance {
namespace {

// The loss is a sum over the outputs, in which the terms cancel and their errors add up as this does.
double length_of_outputs(const Results& results) {
  double squares = 0;
  for (const auto& [name, values] : results) {
    if (name.starts_with("output")) squares += std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  }
  return std::sqrt(squares);
}

}  // namespace

Tensor Experiment::random_tensor(const Shape& shape, double low, double high) const {
  RandomStream random(0, inputs.size(), parameters.size(), "values");
  std::vector<double> values(shape.elements());
  for (double& value : values) value = static_cast<float>(random.uniform(low, high));
  return {{shape, dtype}, values};
}

Value Experiment::add_input(const Tensor& tensor) {
  const std::string name = fmt::format("input{}", inputs.size());
  inputs[name] = tensor;
  return input(graph, name, tensor.type());
}

Value Experiment::image(int64_t batch, int64_t rows, int64_t columns, int64_t channels, double low, double high) {
  const Value value = add_input(random_tensor({batch, rows * zoom, columns * zoom, channels}, low, high));
  return variables[graph.producer<ops::Input>(value)->name] = value;
}

Value Experiment::weight(const Shape& shape, double low, double high) {
  const std::string name = fmt::format("weight{}", parameters.size());
  parameters[name] = random_tensor(shape, low, high);
  return variables[name] = parameter(graph, name, {shape, dtype});
}

Value Experiment::filter(Extent size, int64_t from, int64_t to) {
  const double bound = std::sqrt(6.0 / static_cast<double>(size.area() * from));
  return weight({size.rows, size.columns, from, to}, -bound, bound);
}

Value Experiment::labels_for(Value image, int64_t classes) {
  const Shape shape = graph.shape(image);
  RandomStream random(0, inputs.size(), 0, "labels");
  std::vector<double> values(shape.pixels());
  for (double& value : values) value = random.below(5) == 0 ? -1 : static_cast<double>(random.below(classes));
  return given({{shape[0], shape[1], shape[2]}, DType::i32}, values);
}

Value Experiment::given(const TensorType& type, const std::vector<double>& values) { return add_input({type, values}); }

Value Experiment::key() {
  const auto words = random_key(7, 11);
  return given(random_key_type(), {words.begin(), words.end()});
}

void Experiment::output(Value value) { graph.add_output(fmt::format("output{}", graph.outputs().size()), value); }

void Experiment::differentiate() {
  Value loss = constant(graph, {{}, dtype}, {0});
  for (const auto& [name, value] : NamedValues(graph.outputs())) {
    loss = add(graph, loss, sum(graph, multiply(graph, value, add_input(random_tensor(graph.shape(value), -1, 1)))));
  }
  graph.add_output("loss", loss);
  std::vector<Value> wanted;
  for (const auto& [name, value] : variables) wanted.push_back(value);
  const std::vector<Value> found = gradients(graph, loss, wanted);
  auto next = found.begin();
  for (const auto& [name, value] : variables) graph.add_output(gradient_name(name), *next++);
}

std::shared_ptr<TapeMachine> Experiment::load(Engine& engine, const CompileOptions& options) const {
  for (const auto& [name, tensor] : parameters) engine.parameters().set(name, tensor.view());
  auto machine = engine.load(graph, options);
  for (const auto& [name, tensor] : inputs) machine->let(name, tensor.view());
  return machine;
}

Results Experiment::run(const Backends& backends, const CompileOptions& options, int runs) const {
  Engine engine(backends);
  const auto machine = load(engine, options);
  for (int run = 0; run < runs; ++run) machine->run();
  Results results;
  for (const auto& [name, value] : graph.outputs()) results[name] = machine->output(name).to_doubles();
  for (const auto& [name, tensor] : parameters) results[name] = engine.parameters().get(name).view().to_doubles();
  return results;
}

std::string difference(const Results& expected, const Results& actual, double tolerance) {
  for (const auto& [name, wanted] : expected) {
    const std::vector<double>& got = actual.at(name);
    if (got.size() != wanted.size()) return name + " has another size";
    // The floor is for results that are zero but for rounding, such as the gradient of a bias before batch norm.
    double scale = std::max(1.0, name == "loss" ? length_of_outputs(expected) : 0);
    for (const double value : wanted) scale = std::max(scale, std::abs(value));
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!(std::abs(got[i] - wanted[i]) <= tolerance * scale)) {
        return fmt::format("{}[{}] is {}, not {}", name, i, got[i], wanted[i]);
      }
    }
  }
  return {};
}

int64_t channels_of(const Experiment& e, Value image) { return e.graph.shape(image).channels(); }

Value normalized(Experiment& e, Value image, bool training) {
  const Shape channels{channels_of(e, image)};
  const Statistics statistics =
      training ? moments(e.graph, image) : Statistics{e.weight(channels), e.weight(channels, 0.5, 2)};
  return batch_norm(e.graph, image, statistics, e.weight(channels, -1.5, 1.5), e.weight(channels), 1e-3);
}

Value convolved(Experiment& e, Value image, Extent size, int64_t filters, const ConvOptions& options) {
  return conv(e.graph, image, e.filter(size, channels_of(e, image), filters), options);
}

Value biased(Experiment& e, Value image) { return add(e.graph, image, e.weight({channels_of(e, image)})); }

Value conv_block(Experiment& e, Value image, int64_t filters, bool training) {
  return apply(e.graph, Function::relu, normalized(e, convolved(e, image, {3, 3}, filters), training));
}

Value inverted_bottleneck(Experiment& e, Value image, int64_t filters, Function activation, bool training) {
  Graph& graph = e.graph;
  const auto activated = [&](Value x) { return apply(graph, activation, normalized(e, x, training), 0.3); };
  const Value expanded = activated(convolved(e, image, {1, 1}, filters));
  const Value mixed = activated(depthwise_conv(graph, expanded, e.weight({3, 3, filters, 1}), kSame));
  const Value squeezed = mean_to(graph, mixed, {graph.shape(image).batch(), 1, 1, filters});
  const Value gate = apply(graph, Function::sigmoid, biased(e, convolved(e, squeezed, {1, 1}, filters)));
  const Value projected = convolved(e, multiply(graph, mixed, gate), {1, 1}, channels_of(e, image));
  return add(graph, normalized(e, projected, training), image);
}

Value small_unet(Experiment& e, Value image, bool training) {
  Graph& graph = e.graph;
  const Value top = conv_block(e, image, 10, training);
  const Value middle = conv_block(e, max_pool(graph, top, {2, 2}, {2, 2}), 19, training);
  const Value bottom = conv_block(e, max_pool(graph, middle, {2, 2}, {2, 2}), 24, training);
  const Value raised = biased(e, conv_transpose(graph, bottom, e.filter({2, 2}, 7, 24), {.stride = {2, 2}}));
  const Value joined = conv_block(e, concatenate(graph, {middle, raised}), 18, training);
  const Value full = concatenate(graph, {top, up_sample(graph, joined, {2, 2})});
  const Value last = apply(graph, Function::relu, biased(e, convolved(e, full, {3, 3}, 9)));
  return biased(e, convolved(e, last, {1, 1}, 3));
}

}  // namespace delta::conformance
