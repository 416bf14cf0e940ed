// Plans pointwise chains and sums.
#include <algorithm>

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
    for (size_t i = 0; i < call.inputs.size(); ++i) chain.operands[i].values = floats(call.inputs[i]);
    return chain;
  }

 private:
  Chain chain_;
  int64_t multiple_;
};

Kernel sum_kernel(const Pointwise& op, const Request& request) {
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
  const RowSums sums = RowSums::for_terms(term_count, result_count * (second == SecondSum::none ? 1 : 2));
  return {[=, &stream = request.stream](const KernelCall& call) {
            const Chain chain = plan.bound(call);
            const Floats pivots = sums.spare_row(call, 0);
            launch_widest<SumChain>(stream, results.channels, sums.rows() * result_count, chain, second,
                                    chain.operands[call.inputs.size() - 1], results, terms, narrow(result_count),
                                    narrow(term_count), narrow(sums.rows()), is_interleaved, sums.partials(call),
                                    pivots);
            if (second == SecondSum::none) return sums.add_up(stream, call, floats(call.outputs[0]));
            const Floats totals = sums.spare_row(call, 1);
            sums.add_up(stream, call, totals);
            stream.launch(FinishSums{second, totals, pivots, narrow(result_count), static_cast<float>(term_count),
                                     floats(call.outputs[0]), floats(call.outputs[1])},
                          result_count);
          },
          sums.workspace_bytes()};
}

Kernel pointwise_kernel(const Pointwise& op, const Request& request) {
  if (op.result != Result::values) return sum_kernel(op, request);
  return {[plan = ChainPlan(op, request.inputs), &stream = request.stream](const KernelCall& call) {
    launch_widest<MapChain>(stream, plan.multiple(), call.outputs[0].shape().elements(), plan.bound(call),
                            floats(call.outputs[0]));
  }};
}

}  // namespace

RowSums RowSums::for_terms(int64_t terms, int64_t length) {
  // Eight to a thread, this is about what the largest GPUs hold at once.
  constexpr int64_t kElementsAtOnce = 1 << 21;
  // Or writing the partial sums would cost as much as making them.
  constexpr int64_t kFewestTerms = 16;
  return {std::min(ceil_div(terms, kFewestTerms), ceil_div(kElementsAtOnce, length)), length};
}

int64_t RowSums::next_level(int64_t rows) { return ceil_div(rows, AddRows::kFanIn); }
int64_t RowSums::offset_of(int64_t rows) const { return round_up(TensorType{{rows, length_}}.bytes(), kAlignment); }

void RowSums::add_up(Stream& stream, const KernelCall& call, Floats total) const {
  Floats from = partials(call);
  Floats to{call.workspace + offset_of(rows_)};
  for (int64_t rows = rows_;; rows = next_level(rows), std::swap(from, to)) {
    const int64_t out_rows = next_level(rows);
    stream.launch(AddRows{static_cast<const float*>(from.data), narrow(rows), narrow(out_rows), narrow(length_),
                          out_rows == 1 ? total : to},
                  out_rows * length_);
    if (out_rows == 1) return;
  }
}

void add_chain_kernels(Planners& table) { table.add(pointwise_kernel); }

}  // namespace delta::cuda
