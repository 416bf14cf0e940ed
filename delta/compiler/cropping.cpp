#include <algorithm>
#include <optional>

#include "delta/compiler/passes.h"
#include "delta/graph/ops/all.h"

namespace delta {
namespace {

Region whole(const TensorType& type) { return {{}, is_image(type) ? type.shape.extent() : Extent{1, 1}}; }

// What a node becomes. Its first input is cut to `input`, and it gives `output`, which is right where it was needed.
struct Narrowed {
  Operation op;
  Region input;
  Region output;
};

template <class Op>
Narrowed narrowed_to(Op op, const Region& input, const Region& output) {
  if constexpr (requires { op.input; }) op.input = input.extent();
  if constexpr (requires { op.output; }) op.output = output.extent();
  return {op, input, output};
}

template <class Op>
Narrowed narrow_sliding(Op op, Extent size, const Region& needed) {
  const Region covered = op.window.covered(needed);
  op.window.before = max(-covered.first, {});
  op.window.after = max(covered.end - size, {});
  return narrowed_to(op, overlap(covered, {{}, size}), needed);
}

// Leaving out whole input pixels takes whole strides off the output, and changes nothing else.
template <class Op>
Narrowed narrow_enlarging(const Op& op, Extent size, Extent output_size, const Region& needed) {
  const Sliding window = op.window_rule().window;
  const Region read{ceil_div(needed.first + window.before - window.reach() + 1, window.stride),
                    (needed.end - 1 + window.before) / window.stride + 1};
  const Region beneath{needed.first / window.stride, size - (output_size - needed.end) / window.stride};
  const Region input = overlap(hull(read, beneath), {{}, size});
  return narrowed_to(op, input, {input.first * window.stride, output_size - (size - input.end) * window.stride});
}

Narrowed narrow_padding(ops::Remap op, const Region& needed) {
  const Region covered{needed.first - op.window.before, needed.end - op.window.before};
  const Region mirrored{op.input * 2 - covered.end - 1, -covered.first + 1};
  const Region input = overlap(op.kind == Remapping::zeros ? covered : hull(covered, mirrored), {{}, op.input});
  op.window.before = input.first - covered.first;
  op.window.after = covered.end - input.end;
  return narrowed_to(op, input, needed);
}

bool is_padding(const Operation& op) {
  const auto* remap = op.as<ops::Remap>();
  return remap != nullptr && !remap->transposed && remap->kind <= Remapping::symmetric;
}

bool is_up_sampled(const Graph& graph, Value value) {
  const Node& node = graph.node(value.node);
  const auto up_samples = [&](Value part) { return graph.producer<ops::UpSample>(part) != nullptr; };
  return up_samples(value) || (node.op.is<ops::Concatenate>() && std::ranges::any_of(node.inputs, up_samples));
}

std::optional<Narrowed> narrow(const Graph& graph, const Node& node, Region needed) {
  if (node.op.window_rule().kind == WindowRule::Kind::whole || !is_image(node.types[0])) return std::nullopt;
  if (is_padding(node.op)) return narrow_padding(*node.op.as<ops::Remap>(), needed);
  if (needed == whole(node.types[0])) return std::nullopt;
  const Extent size = whole(graph.type(node.inputs[0])).end;
  const Extent output = node.types[0].shape.extent();
  if (const auto* op = node.op.as<ops::Conv>()) {
    // Backends have short cuts for outputs that stay in step with the up-sampled pixels.
    if (is_up_sampled(graph, node.inputs[0])) needed.first = needed.first / 2 * 2;
    return narrow_sliding(*op, size, needed);
  }
  if (const auto* op = node.op.as<ops::Depthwise>(); op != nullptr && !op->transposed) {
    return narrow_sliding(*op, size, needed);
  }
  if (const auto* op = node.op.as<ops::MaxPool>()) return narrow_sliding(*op, size, needed);
  if (const auto* op = node.op.as<ops::ConvTranspose>()) return narrow_enlarging(*op, size, output, needed);
  if (const auto* op = node.op.as<ops::UpSample>()) return narrow_enlarging(*op, size, output, needed);
  if (const auto* op = node.op.as<ops::Remap>()) {
    return op->kind == Remapping::average ? narrow_sliding(*op, size, needed)
                                          : narrow_enlarging(*op, size, output, needed);
  }
  return std::nullopt;
}

// Whether it does the same to each pixel whatever their number, with inputs that are like its output or one pixel.
bool takes_any_region(const Graph& graph, const Node& node) {
  const Operation& op = node.op;
  if (!op.is<ops::Unary>() && !op.is<ops::Softmax>() && !op.is<ops::Binary>() && !op.is<ops::Affine>() &&
      !op.is<ops::Concatenate>() && !op.is<ops::Split>()) {
    return false;
  }
  return is_image(node.types[0]) && std::ranges::all_of(node.inputs, [&](Value input) {
           return graph.shape(input).pixels() == 1 || whole(graph.type(input)) == whole(node.types[0]) ||
                  (is_image(graph.type(input)) && graph.shape(input).extent().area() == 1);
         });
}

class Cropper {
 public:
  explicit Cropper(Graph& graph) : graph_(graph), plans_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (!graph.node(id).types.empty()) plans_[id].whole = plans_[id].given = whole(graph.node(id).types[0]);
    }
  }

  void find_needs() {
    for (const auto& [name, value] : graph_.outputs()) need(value, plans_[value.node].whole);
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const Node& node = graph_.node(id);
      Plan& plan = plans_[id];
      if (plan.needed) plan.narrowed = narrow(graph_, node, *plan.needed);
      // Outputs that see only padding still need an input to have a shape.
      if (plan.narrowed && plan.narrowed->input.is_empty()) plan.narrowed.reset();
      plan.is_pointwise = plan.needed && takes_any_region(graph_, node);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const Region all = plans_[node.inputs[i].node].whole;
        const bool follows = plan.is_pointwise && all == plan.whole;
        need(node.inputs[i], plan.narrowed && i == 0 ? plan.narrowed->input : follows ? *plan.needed : all);
      }
    }
  }

  void rewrite() {
    for (NodeId id = 0; id < std::ssize(plans_); ++id) {
      graph_.set_origin(graph_.node(id).origin);
      if (plans_[id].narrowed) rewrite_narrowed(id, *plans_[id].narrowed);
      if (plans_[id].is_pointwise) rewrite_pointwise(id);
    }
  }

 private:
  struct Plan {
    Region whole;
    std::optional<Region> needed;
    Region given;
    std::optional<Narrowed> narrowed;
    bool is_pointwise = false;
  };

  void need(Value value, const Region& region) {
    std::optional<Region>& needed = plans_[value.node].needed;
    needed = hull(needed.value_or(region), region);
  }

  Value cut(Value value, const Region& region) {
    const Region& given = plans_[value.node].given;
    return given == region ? value : pad(graph_, value, given.first - region.first, region.end - given.end);
  }

  void rewrite_narrowed(NodeId id, const Narrowed& narrowed) {
    std::vector<Value> inputs = graph_.node(id).inputs;
    inputs[0] = cut(inputs[0], narrowed.input);
    graph_.replace_node(id, narrowed.op, inputs);
    plans_[id].given = narrowed.output;
  }

  // It takes all that its inputs have in common. A cut just before it would cost a copy, and keep it from being fused.
  void rewrite_pointwise(NodeId id) {
    Plan& plan = plans_[id];
    std::vector<Value> inputs = graph_.node(id).inputs;
    for (const Value input : inputs) {
      if (plans_[input.node].whole == plan.whole) plan.given = overlap(plan.given, plans_[input.node].given);
    }
    for (Value& input : inputs) {
      if (plans_[input.node].whole == plan.whole) input = cut(input, plan.given);
    }
    graph_.replace_node(id, graph_.node(id).op, inputs);
  }

  Graph& graph_;
  // By node, as the graph was built.
  std::vector<Plan> plans_;
};

}  // namespace

void skip_unneeded_pixels(Graph& graph) {
  if (std::ranges::none_of(graph.nodes(), is_padding, &Node::op)) return;
  Cropper cropper(graph);
  cropper.find_needs();
  cropper.rewrite();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (!is_padding(node.op)) continue;
    const Sliding& amounts = node.op.as<ops::Remap>()->window;
    // A parameter may be updated before the copy is used.
    if (amounts.before == Extent{} && amounts.after == Extent{} &&
        graph.producer<ops::Parameter>(node.inputs[0]) == nullptr) {
      graph.replace_uses({{{id, 0}, node.inputs[0]}});
    }
  }
  remove_dead_code(graph);
}

}  // namespace delta
