#include "delta/backends/cpu/limits.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "base/system/machine.h"
#include "delta/backends/cpu/conv/bundles.h"
#include "delta/backends/cpu/kernels/context.h"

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

// Of a convolution of transformed tiles, given the share of its pairs of channels that do without the spared points.
double product_flops(const Tiling& tiling, int64_t samples, Extent output, int64_t pairs, double spared_share) {
  int64_t spared = 0;
  for (int64_t point = 0; point < tiling.points; ++point) spared += tiling.is_spared(point) ? 1 : 0;
  return 2 * static_cast<double>(samples * tiling.tile_count(output) * pairs) *
         (static_cast<double>(tiling.points) - spared_share * static_cast<double>(spared));
}

template <class Predicate>
double share_where(const std::vector<int64_t>& part_channels, const Predicate& holds) {
  double all = 0;
  double some = 0;
  for (size_t part = 0; part < part_channels.size(); ++part) {
    all += static_cast<double>(part_channels[part]);
    if (holds(part)) some += static_cast<double>(part_channels[part]);
  }
  return some / all;
}

double product_flops(const FusedConv& conv, const Types& inputs) {
  const ConvForm& form = conv.form;
  const Shape image = conv.image.shape(inputs, 1);
  const Extent shift = Stencil(form.window, form.transposed).origin;
  const double doubled = share_where(conv.image.part_channels(inputs, 1), [&](size_t part) {
    return is_winograd(form.algorithm) && is_doubled(conv.image, part, shift, conv.output);
  });
  const double summed = share_where(form.output_parts, [&](size_t part) { return conv.is_summed(part); });
  const int64_t pairs = image.channels() * std::reduce(form.output_parts.begin(), form.output_parts.end());
  return product_flops({form.algorithm, form.window.size}, image.batch(), conv.output, pairs,
                       1 - (1 - doubled) * (1 - summed));
}

double product_flops(const FusedFilterGradient& sum, const Types& inputs, const Shape& filter) {
  const double doubled = share_where(sum.image.part_channels(inputs, 0), [&](size_t part) {
    return is_winograd(sum.algorithm) &&
           is_doubled(sum.image, part, Stencil(sum.window, false).origin, sum.incoming.extent);
  });
  return product_flops({sum.algorithm, sum.window.size}, inputs[0].shape.batch(), sum.incoming.extent,
                       filter[2] * filter[3], doubled);
}

}  // namespace
}  // namespace cpu

CpuPeaks measure_cpu_peaks(int threads) {
  cpu::Context context(threads, cpu::instruction_sets().front());
  return {cpu::peak_flops(context), cpu::peak_bandwidth(context)};
}

double cpu_flops(const Graph& graph, const Node& node) {
  const Types inputs = graph.types(node.inputs);
  const auto* conv = node.op.as<cpu::FusedConv>();
  if (conv != nullptr && conv->form.algorithm != cpu::Algorithm::direct) return cpu::product_flops(*conv, inputs);
  const auto* sum = node.op.as<cpu::FusedFilterGradient>();
  if (sum != nullptr && sum->algorithm != cpu::Algorithm::direct)
    return cpu::product_flops(*sum, inputs, node.types[0].shape);
  return node.op.flops(inputs, node.types);
}

}  // namespace delta
