#include "delta/graph/ops/team_sums.h"

#include <algorithm>

#include "delta/graph/ops/autodiff.h"
#include "delta/graph/ops/pointwise.h"

namespace delta {
namespace {

// Below a megabyte a sum's time is mostly latency. The last bucket is all that must be waited for.
constexpr int64_t kLeastBucket = 1 << 18;
constexpr int64_t kMostBuckets = 16;

int64_t elements_of(const Types& types) {
  int64_t total = 0;
  for (const TensorType& type : types) total += type.shape.elements();
  return total;
}

}  // namespace

Value team_sum(Graph& graph, Value value) {
  if (graph.share().is_all()) return value;
  return graph.add(ops::FinishSum{{graph.type(value)}}, {graph.add(ops::StartSum{}, {value})});
}

Value team_mean(Graph& graph, Value mean) {
  return graph.share().is_all() ? mean : team_sum(graph, multiply(graph, mean, graph.share().weight()));
}

std::vector<Value> team_gradients(Graph& graph, Value loss, const std::vector<Value>& wanted) {
  if (graph.share().is_all()) return gradients(graph, loss, wanted);
  // Each member differentiates its copy of the loss, and the copies together must count once.
  std::vector<Value> results = gradients(graph, multiply(graph, loss, 1.0 / graph.share().members), wanted);
  const int64_t bucket = std::max(kLeastBucket, elements_of(graph.types(results)) / kMostBuckets);
  graph.begin_layer("gradient sums", Phase::backward);
  for (auto end = results.end(); end != results.begin();) {
    auto first = end;
    for (int64_t size = 0; first != results.begin() && size < bucket;) size += graph.shape(*--first).elements();
    const std::vector<Value> parts(first, end);
    const Value started = graph.add(ops::StartSum{}, parts);
    std::ranges::copy(graph.add_several(ops::FinishSum{graph.types(parts)}, {started}), first);
    end = first;
  }
  return results;
}

namespace ops {

Types StartSum::output_types(const Types& inputs) const {
  require(!inputs.empty() && std::ranges::count(inputs, DType::f32, &TensorType::dtype) == std::ssize(inputs),
          "values in float32", inputs);
  return {{{elements_of(inputs)}}};
}

void StartSum::backward(Backward& pass) const {
  pass.give_each(pass.graph.add_several(FinishSum{pass.input_types()}, {pass.incoming()}));
}

Attributes FinishSum::attributes() const {
  Attributes all;
  for (const TensorType& type : types) all += {"type", type};
  return all;
}

Types FinishSum::output_types(const Types& inputs) const {
  require(inputs == Types{{{elements_of(types)}}}, "the result of start_team_sum", inputs);
  return types;
}

void FinishSum::backward(Backward& pass) const { pass.give(0, pass.graph.add(StartSum{}, pass.all_incoming())); }

}  // namespace ops
}  // namespace delta
