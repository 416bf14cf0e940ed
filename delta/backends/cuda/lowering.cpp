// Puts convolutions into the form that cuDNN and cuBLAS take best, and makes chains of lone pointwise nodes.

#include "base/rounding.h"
#include "delta/backends/cuda/operations.h"

namespace delta::cuda {
namespace {

using Pass = LibraryConv::Pass;

// Tensor cores take channels in eights.
constexpr int64_t kChannelMultiple = 8;

class ConvLowering {
 public:
  ConvLowering(Graph& graph, const Sliding& window, const Shape& image, const TensorType& filter)
      : graph_(graph), filter_(filter), conv_{.window = window} {
    // Many of cuDNN's engines take no uneven padding, so what is over on one side becomes part of the image.
    const Extent even = min(window.before, window.after);
    conv_.window.before = conv_.window.after = even;
    before_ = window.before - even;
    after_ = window.after - even;
    const int64_t multiple = is_half(filter.dtype) ? kChannelMultiple : 1;
    conv_.image = Shape::image(image.batch(), image.extent() + before_ + after_, round_up(filter.shape[2], multiple));
    conv_.filters = round_up(filter.shape[3], multiple);
  }

  Value forward(Value image, Value filter) {
    return fitted(product(Pass::forward, {padded(image), packed(filter)}), filter_.shape[3]);
  }

  Value data(Value incoming, Value filter) {
    const Value whole =
        fitted(product(Pass::data, {fitted(incoming, conv_.filters), packed(filter)}), filter_.shape[2]);
    return is_even() ? whole : pad(graph_, whole, -before_, -after_);
  }

  Value filter(Value image, Value incoming) {
    const Value sums = product(Pass::filter, {padded(image), fitted(incoming, conv_.filters)});
    return graph_.add(Repack{true, filter_}, {sums});
  }

 private:
  bool is_even() const { return before_ == Extent{} && after_ == Extent{}; }

  Value product(Pass pass, std::vector<Value> inputs) {
    conv_.pass = pass;
    return graph_.add(conv_, std::move(inputs));
  }
  Value fitted(Value image, int64_t channels) {
    return graph_.shape(image).channels() == channels ? image : graph_.add(FitChannels{channels}, {image});
  }
  Value padded(Value image) {
    return fitted(is_even() ? image : pad(graph_, image, before_, after_), conv_.image.channels());
  }
  Value packed(Value filter) { return graph_.add(Repack{false, {conv_.filter(), filter_.dtype}}, {filter}); }

  Graph& graph_;
  TensorType filter_;
  LibraryConv conv_;
  Extent before_;
  Extent after_;
};

std::optional<Value> lowered(Graph& graph, const Node& node) {
  const std::vector<Value>& in = node.inputs;
  if (const auto* op = node.op.as<ops::Conv>()) {
    return ConvLowering(graph, op->window, graph.shape(in[0]), graph.type(in[1])).forward(in[0], in[1]);
  }
  if (const auto* op = node.op.as<ops::ConvTranspose>()) {
    return ConvLowering(graph, op->window, node.types[0].shape, graph.type(in[1])).data(in[0], in[1]);
  }
  if (const auto* op = node.op.as<ops::ConvFilterGradient>()) {
    return ConvLowering(graph, op->window, graph.shape(in[0]), node.types[0]).filter(in[0], in[1]);
  }
  return std::nullopt;
}

}  // namespace

Attributes LibraryConv::attributes() const {
  return {{"pass", pass, {"forward", "data", "filter"}},
          window.attributes(),
          {"image", image.sizes()},
          {"filters", filters}};
}

bool LibraryConv::is_matrix_product() const {
  return window.size == Extent{1, 1} && window.stride == Extent{1, 1} && window.before == Extent{};
}

Types LibraryConv::output_types(const Types& inputs) const {
  require(inputs[0].shape == (pass == Pass::data ? result() : image) &&
              inputs[1].shape == (pass == Pass::filter ? result() : filter()) && inputs[0].dtype == inputs[1].dtype,
          "the operands that it was made for", inputs);
  return {{pass == Pass::forward ? result() : pass == Pass::data ? image : filter(), inputs[0].dtype}};
}

void lower(Graph& graph) {
  for (NodeId id = 0, count = graph.size(); id < count; ++id) {
    const Node node = graph.node(id);
    graph.set_origin(node.origin);
    if (kChainRules.shape_of(node.op, graph.types(node.inputs), node.types)) {
      graph.replace_node(id, kChainRules.joined(graph, {{id}, {id}}).value().op, node.inputs);
    }
    // The last of the new nodes takes the old one's place, and draws the others to it.
    if (const std::optional<Value> result = lowered(graph, node)) {
      const Node last = graph.node(result->node);
      graph.replace_node(id, last.op, last.inputs);
    }
  }
  remove_dead_code(graph);
  // A filter is packed once for both passes.
  merge_common_subexpressions(graph);
}

}  // namespace delta::cuda
