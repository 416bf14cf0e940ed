// The chains of pointwise operations, casts and sums that one kernel can do, and those kernels. With them, what lies
// between two convolutions is read once in 16 bits and never stored in 32.
#include <algorithm>
#include <optional>
#include <utility>

#include "base/rounding.h"
#include "delta/backends/cuda/planning.h"

namespace delta::cuda {
namespace {

using Kind = Step::Kind;
using Layout = ChainOperand::Layout;
using Result = Pointwise::Result;

ChainOperand operand_of(const Shape& own, const Shape& whole) {
  if (own.elements() == whole.elements()) return {{}, Layout::whole};
  if (own.elements() == 1) return {{}, Layout::scalar};
  if (own.pixels() == 1) return {{}, Layout::per_channel};
  const Box box = box_of(own);
  const auto pitch = [](Index size, Index step) { return size == 1 ? 0 : step; };
  return {{},
          Layout::strided,
          {pitch(box.samples, box.rows * box.columns * box.channels), pitch(box.rows, box.columns * box.channels),
           pitch(box.columns, box.channels), pitch(box.channels, 1)}};
}

// All but the operands' addresses.
Chain chain_of(const Pointwise& op, const Types& inputs) {
  DELTA_ASSERT(op.steps.size() <= kMostSteps && inputs.size() <= kMostOperands);
  Chain chain{box_of(op.shape), static_cast<int>(op.steps.size())};
  std::ranges::copy(op.steps, chain.steps);
  for (size_t i = 0; i < inputs.size(); ++i) chain.operands[i] = operand_of(inputs[i].shape, op.shape);
  return chain;
}

Chain bound(Chain chain, const KernelCall& call) {
  for (size_t i = 0; i < call.inputs.size(); ++i) chain.operands[i].values = input(call, i);
  return chain;
}

Launch sum_kernel(const Pointwise& op, Request& request) {
  const Chain plan = chain_of(op, request.inputs);
  const Box whole = box_of(op.shape);
  const Box results = box_of(op.type.shape);
  const Box terms{whole.samples / results.samples, whole.rows / results.rows, whole.columns / results.columns,
                  whole.channels / results.channels};
  const int64_t result_count = op.type.shape.elements();
  const int64_t term_count = op.shape.elements() / result_count;
  const bool is_interleaved = op.type.shape.pixels() == 1;
  const SecondSum second = op.result == Result::sum       ? SecondSum::none
                           : op.result == Result::moments ? SecondSum::squares
                                                          : SecondSum::products;
  const RowSums sums = RowSums::for_terms(request, term_count, result_count * (second == SecondSum::none ? 1 : 2));
  return [=, &stream = request.device](const KernelCall& call) {
    const Chain chain = bound(plan, call);
    const Floats pivots = sums.spare_row(call, 0);
    launch_widest<SumChain>(stream, results.channels, sums.rows() * result_count, chain, second,
                            chain.operands[call.inputs.size() - 1], results, terms, narrow(result_count),
                            narrow(term_count), narrow(sums.rows()), is_interleaved, sums.partials(call), pivots);
    if (second == SecondSum::none) return sums.add_up(stream, call, output(call));
    const Floats totals = sums.spare_row(call, 1);
    sums.add_up(stream, call, totals);
    stream.launch(FinishSums{second, totals, pivots, narrow(result_count), static_cast<float>(term_count), output(call),
                             output(call, 1)},
                  result_count);
  };
}

Launch pointwise_kernel(const Pointwise& op, Request& request) {
  if (op.result != Result::values) return sum_kernel(op, request);
  const Chain plan = chain_of(op, request.inputs);
  // A thread's elements must divide all of them, or the channels if an operand tells pixels apart.
  const bool by_pixel = std::ranges::max(plan.operands, {}, &ChainOperand::layout).layout > Layout::scalar;
  return [plan, by_pixel, shape = op.shape, &stream = request.device](const KernelCall& call) {
    launch_widest<MapChain>(stream, by_pixel ? shape.channels() : shape.elements(), shape.elements(), bound(plan, call),
                            output(call));
  };
}

Result result_of(const Operation& op) {
  if (op.is<ops::Sum>()) return Result::sum;
  return op.is<ops::AffineSums>() ? Result::affine_sums : op.is<ops::Moments>() ? Result::moments : Result::values;
}

// Unset for what a kernel does as it loads, stores or sums.
std::optional<Step> step_of(const Operation& op) {
  if (const auto* binary = op.as<ops::Binary>()) return Step{Kind::binary, binary->kind};
  if (const auto* unary = op.as<ops::Unary>())
    return Step{Kind::function, {}, unary->function, static_cast<float>(unary->parameter)};
  if (const auto* slope = op.as<ops::UnaryGradient>())
    return Step{Kind::gradient, {}, slope->function, static_cast<float>(slope->parameter)};
  return op.is<ops::Affine>() ? std::optional(Step{Kind::affine}) : std::nullopt;
}

bool only_loads(const Operation& op) { return op.is<ops::Cast>() || op.is<ops::Broadcast>(); }

std::optional<Shape> chained_shape(const Operation& op, const Types& inputs, const Types& outputs) {
  if (result_of(op) != Result::values) return inputs[0].shape;
  return step_of(op) || only_loads(op) ? std::optional(outputs[0].shape) : std::nullopt;
}

// A kernel carries one value from step to step, and loads all other operands. This follows that value back.
struct Path {
  const Graph& graph;
  const NodeChain& chain;
  Pointwise op;
  std::vector<Value> operands;
  std::set<NodeId> reached;

  // A node's inputs, from before the casts and broadcasts that are part of the chain.
  std::vector<Value> reach(NodeId id) {
    reached.insert(id);
    std::vector<Value> inputs = graph.node(id).inputs;
    for (Value& input : inputs) {
      const bool is_unrounded = chain.steps.contains(input.node) && graph.type(input).dtype == DType::f32;
      if (is_unrounded && only_loads(graph.node(input.node).op)) input = reach(input.node)[0];
    }
    return inputs;
  }

  bool is_carried(Value value) const {
    return chain.steps.contains(value.node) && step_of(graph.node(value.node).op) && graph.shape(value) == op.shape;
  }

  bool is_lone_affine(Value value) const {
    const Node& node = graph.node(value.node);
    return is_carried(value) && node.op.is<ops::Affine>() && !is_carried(node.inputs[0]);
  }

  void follow(NodeId id) {
    std::vector<Value> inputs = reach(id);
    std::optional<Step> step = step_of(graph.node(id).op);
    if (step && step->kind == Kind::binary && !is_carried(inputs[0]) && is_carried(inputs[1])) {
      step->kind = Kind::reversed;
      std::swap(inputs[0], inputs[1]);
    }
    is_carried(inputs[0]) ? follow(inputs[0].node) : operands.push_back(inputs[0]);
    // A sum can take an affine step as its other term, as batch norm's gradient does.
    if (is_binary(graph, {id, 0}, ops::Binary::Kind::add) && is_lone_affine(inputs[1])) {
      op.steps.push_back({Kind::add_product});
      std::ranges::copy(reach(inputs[1].node), std::back_inserter(operands));
    } else {
      operands.insert(operands.end(), inputs.begin() + 1, inputs.end());
    }
    if (step) op.steps.push_back(*step);
  }
};

std::optional<Node> pointwise_node(const Graph& graph, const NodeChain& chain) {
  const Node& last = graph.node(*chain.steps.rbegin());
  const Shape shape = chained_shape(last.op, graph.types(last.inputs), last.types).value();
  Path path{graph, chain, {shape, {}, result_of(last.op), last.types[0]}};
  path.follow(*chain.steps.rbegin());
  const bool fits = path.op.steps.size() <= kMostSteps && path.operands.size() <= kMostOperands;
  return fits && path.reached == chain.steps ? std::optional(Node{path.op, path.operands}) : std::nullopt;
}

}  // namespace

RowSums::RowSums(Request& request, int64_t rows, int64_t length)
    : rows_(rows),
      length_(length),
      levels_{request.reserve(rows * length), request.reserve(ceil_div(rows, AddRows::kFanIn) * length)},
      spare_rows_(request.reserve(length, 2)) {}

RowSums RowSums::for_terms(Request& request, int64_t terms, int64_t length) {
  // Eight to a thread, this is about what the largest GPUs hold at once.
  constexpr int64_t kElementsAtOnce = 1 << 21;
  // Or writing the partial sums would cost as much as making them.
  constexpr int64_t kFewestTerms = 16;
  return {request, std::min(ceil_div(terms, kFewestTerms), ceil_div(kElementsAtOnce, length)), length};
}

void RowSums::add_up(Stream& stream, const KernelCall& call, Floats total) const {
  for (int64_t rows = rows_, level = 0; level == 0 || rows > 1; ++level) {
    const int64_t terms = std::exchange(rows, ceil_div(rows, AddRows::kFanIn));
    const Floats to = rows == 1 ? total : Floats{levels_[1 - level % 2](call)};
    stream.launch(AddRows{levels_[level % 2](call), narrow(terms), narrow(rows), narrow(length_), to}, rows * length_);
  }
}

void add_chain_kernels(Kernels& table) { table.add(pointwise_kernel); }

Attributes Pointwise::attributes() const {
  Attributes all("over", shape.sizes());
  for (const Step& step : steps) {
    all += {"step", step.kind, {"function", "gradient", "binary", "reversed", "affine", "add_product"}};
    if (step.kind <= Step::Kind::gradient) all += ops::Unary{step.function, step.parameter}.attributes();
    if (step.kind == Step::Kind::binary || step.kind == Step::Kind::reversed)
      all += ops::Binary{step.binary}.attributes();
  }
  return {all, {"result", result, {"values", "sum", "affine_sums", "moments"}}, {"type", type}};
}

const ChainRules kChainRules{.shape_of = chained_shape, .joined = pointwise_node, .gives_several_results = false};

}  // namespace delta::cuda
