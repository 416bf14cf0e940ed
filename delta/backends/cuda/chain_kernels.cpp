// Plans pointwise chains and sums.
#include <algorithm>
#include <utility>

#include "base/rounding.h"
#include "delta/backends/cuda/operations.h"
#include "delta/backends/cuda/planning.h"

namespace delta::cuda {
namespace {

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

class ChainPlan {
 public:
  ChainPlan(const Pointwise& op, const Types& inputs) : chain_{box_of(op.shape), static_cast<int>(op.steps.size())} {
    DELTA_ASSERT(op.steps.size() <= kMostSteps && inputs.size() <= kMostOperands);
    std::ranges::copy(op.steps, chain_.steps);
    multiple_ = op.shape.elements();
    for (size_t i = 0; i < inputs.size(); ++i) {
      chain_.operands[i] = operand_of(inputs[i].shape, op.shape);
      if (chain_.operands[i].layout > Layout::scalar) multiple_ = op.shape.channels();
    }
  }

  // What a thread's elements must divide: all of them, unless an operand tells pixels apart.
  int64_t multiple() const { return multiple_; }

  Chain bound(const KernelCall& call) const {
    Chain chain = chain_;
    for (size_t i = 0; i < call.inputs.size(); ++i) chain.operands[i].values = input(call, i);
    return chain;
  }

 private:
  Chain chain_;
  int64_t multiple_;
};

Launch sum_kernel(const Pointwise& op, Request& request) {
  const ChainPlan plan(op, request.inputs);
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
    const Chain chain = plan.bound(call);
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
  return [plan = ChainPlan(op, request.inputs), &stream = request.device](const KernelCall& call) {
    launch_widest<MapChain>(stream, plan.multiple(), call.outputs[0].shape().elements(), plan.bound(call),
                            output(call));
  };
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

}  // namespace delta::cuda
