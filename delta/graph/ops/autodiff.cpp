#include "delta/graph/ops/autodiff.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "delta/graph/ops/pointwise.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/sources.h"

namespace delta {
namespace {

class BackwardPass final : public Backward {
 public:
  using Backward::Backward;

  std::vector<Value> run(Value loss, const std::vector<Value>& wanted) {
    active_.resize(graph.size());
    for (const Value value : wanted) active_[value.node] = true;
    for (NodeId id = 0; id < graph.size(); ++id) active_[id] = active_[id] || has_active_input(graph.node(id));
    graph.set_origin({graph.node(loss.node).origin.layers, Phase::backward});
    sums_[loss] = scalar_like(graph, loss, 1);

    for (node_ = loss.node; node_ >= 0; --node_) {
      const auto reached = sums_.lower_bound({node_, 0});
      if (reached == sums_.end() || reached->first.node != node_ || !has_active_input(graph.node(node_))) continue;
      const Node node = graph.node(node_);
      graph.set_origin({node.origin.layers, Phase::backward});
      if (!node.op.backward(*this)) throw Error(fmt::format("the operation '{}' has no gradient", node.op.name()));
    }
    for (const auto& [name, value] : NamedValues(graph.names())) {
      if (sums_.contains(value)) graph.name_value(gradient_name(name), sums_[value]);
    }
    return gradients_of(wanted);
  }

  bool wants(size_t index) const override { return active_[input(index).node] && graph.type(input(index)).is_float(); }

  void give(size_t index, Value gradient) override {
    if (!wants(index)) return;
    DELTA_ASSERT(graph.type(gradient) == graph.type(input(index)));
    const auto [sum, is_first] = sums_.try_emplace(input(index), gradient);
    if (!is_first) sum->second = add(graph, sum->second, gradient);
  }

 private:
  Value gradient_of(Value value) override {
    return sums_.contains(value) ? sums_[value] : broadcast(graph, scalar_like(graph, value, 0), graph.shape(value));
  }
  bool has_active_input(const Node& node) const {
    return std::ranges::any_of(node.inputs, [&](Value source) { return active_[source.node]; });
  }

  // By node: whether it depends on something wanted.
  std::vector<bool> active_;
  std::map<Value, Value> sums_;
};

}  // namespace

std::string gradient_name(std::string_view name) { return fmt::format("gradient of {}", name); }

std::vector<Value> gradients(Graph& graph, Value loss, const std::vector<Value>& wanted) {
  DELTA_ASSERT(graph.shape(loss).rank() == 0);
  return BackwardPass(graph).run(loss, wanted);
}

}  // namespace delta
