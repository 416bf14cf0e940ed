#include "delta/backends/cpu/limits.h"

#include <algorithm>
#include <chrono>

#include "base/machine.h"
#include "delta/backends/cpu/context.h"
#include "delta/backends/cpu/conv/operations.h"

namespace delta {
namespace cpu {
namespace {

// The best of several, since other programs only ever slow a trial down.
template <class Work>
double least_seconds(const Work& work) {
  constexpr int kTrials = 10;
  using Clock = std::chrono::steady_clock;
  Clock::duration least = Clock::duration::max();
  for (int trial = 0; trial < kTrials; ++trial) {
    const Clock::time_point start = Clock::now();
    work();
    least = std::min(least, Clock::now() - start);
  }
  return std::chrono::duration<double>(least).count();
}

double peak_flops(Context& context) {
  constexpr int64_t kRows = 12;
  constexpr int64_t kDepth = 128;
  constexpr int64_t kColumns = 2 * kBlock;
  constexpr int64_t kRepeats = 10'000;
  const double seconds = least_seconds([&] {
    context.parallel(context.pool.size(), [&](int64_t, int) {
      alignas(kAlignment) const std::array<float, kRows * kBlock + kDepth> left{};
      alignas(kAlignment) const std::array<float, kDepth * kColumns> right{};
      alignas(kAlignment) std::array<float, kRows * kColumns> out;
      const Segment whole{0, kDepth};
      const Product product{left.data(), {&whole, 1},    right.data(), kDepth * kBlock,
                            out.data(),  kRows * kBlock, kRows,        kColumns};
      for (int64_t repeat = 0; repeat < kRepeats; ++repeat) context.conv.multiply(product);
    });
  });
  return static_cast<double>(2 * kRows * kDepth * kColumns * kRepeats * context.pool.size()) / seconds;
}

double peak_bandwidth(Context& context) {
  constexpr int64_t kMostBytes = int64_t{512} << 20;
  const int64_t count = std::min(kMostBytes, available_memory() / 4) / static_cast<int64_t>(2 * sizeof(float));
  std::vector<float> sums(count, 1);
  const std::vector<float> terms(count, 1);
  const Division stretches{count, int64_t{1} << 18};
  const double seconds = least_seconds([&] {
    context.parallel(stretches.tasks(), [&](int64_t task, int) {
      const int64_t first = stretches.first(task);
      context.arrays.binary(ops::Binary::Kind::add, &sums[first], &terms[first], &sums[first],
                            stretches.end(task) - first);
    });
  });
  return static_cast<double>(3 * sizeof(float)) * static_cast<double>(count) / seconds;
}

double product_flops(Algorithm algorithm, Extent filter, const Shape& output, int64_t channel_pairs) {
  const Tiling tiling(algorithm, filter);
  return 2 * static_cast<double>(output.batch() * tiling.tile_count(output.extent())) *
         static_cast<double>(tiling.points * channel_pairs);
}

}  // namespace
}  // namespace cpu

CpuPeaks measure_cpu_peaks(int threads) {
  cpu::Context context(threads, cpu::instruction_sets().front());
  return {cpu::peak_flops(context), cpu::peak_bandwidth(context)};
}

double cpu_flops(const Graph& graph, const Node& node) {
  const Types inputs = graph.types(node.inputs);
  if (const auto* conv = node.op.as<cpu::FusedConv>();
      conv != nullptr && conv->form.algorithm != cpu::Algorithm::direct) {
    int64_t pairs = 0;
    for (const int64_t channels : conv->form.output_parts) pairs += channels * conv->image.shape(inputs, 1).channels();
    return cpu::product_flops(conv->form.algorithm, conv->form.window.size, node.types[0].shape, pairs);
  }
  if (const auto* sum = node.op.as<cpu::FusedFilterGradient>();
      sum != nullptr && sum->algorithm != cpu::Algorithm::direct) {
    const Shape& filter = node.types[0].shape;
    return cpu::product_flops(sum->algorithm, sum->window.size, sum->incoming.shape(inputs, sum->image.input_count()),
                              filter[2] * filter[3]);
  }
  return node.op.flops(inputs, node.types);
}

}  // namespace delta
