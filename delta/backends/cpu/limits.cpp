// What bounds a CPU kernel's speed: the work that it really does, and what this machine can do in a second.
#include <algorithm>
#include <chrono>

#include "base/system/machine.h"
#include "delta/backends/cpu/conv/images.h"
#include "delta/backends/cpu/cpu_backend.h"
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
    context.parallel(context.threads, [&](int64_t, int) {
      alignas(kAlignment) const std::array<float, kRows * kBlock + kDepth> left{};
      alignas(kAlignment) const std::array<float, kDepth * kColumns> right{};
      alignas(kAlignment) std::array<float, kRows * kColumns> out;
      const Segment whole{0, kDepth};
      const Product product{left.data(), {&whole, 1},    right.data(), kDepth * kBlock,
                            out.data(),  kRows * kBlock, kRows,        kColumns};
      for (int64_t repeat = 0; repeat < kRepeats; ++repeat) context.conv.multiply(product);
    });
  });
  return static_cast<double>(2 * kRows * kDepth * kColumns * kRepeats * context.threads) / seconds;
}

double peak_bandwidth(Context& context) {
  constexpr int64_t kMostBytes = int64_t{512} << 20;
  const int64_t count = std::min(kMostBytes, available_memory() / 4) / static_cast<int64_t>(2 * sizeof(float));
  std::vector<float> sums(count, 1);
  const std::vector<float> terms(count, 1);
  const double seconds = least_seconds([&] {
    context.for_ranges({count, int64_t{1} << 18}, [&](int64_t first, int64_t length) {
      context.add(&sums[first], &terms[first], &sums[first], length);
    });
  });
  return static_cast<double>(3 * sizeof(float)) * static_cast<double>(count) / seconds;
}

// Of a convolution of transformed tiles. Doubled inputs and summed outputs do without the skippable points.
double product_flops(const FusedConv& conv, const Types& inputs, size_t first_input) {
  const ConvForm& form = conv.form;
  const Tiling tiling(form.algorithm, form.window.size);
  const Extent shift = Stencil(form.window, form.transposed).origin;
  const std::vector<int64_t> channels = conv.image.part_channels(inputs, first_input);
  int64_t skippable = 0;
  for (int64_t point = 0; point < tiling.points; ++point) skippable += tiling.is_skippable(point) ? 1 : 0;
  int64_t products = 0;
  for (size_t from = 0; from < channels.size(); ++from) {
    const bool doubled = is_winograd(form.algorithm) && is_doubled(conv.image, from, shift, conv.output);
    for (size_t to = 0; to < form.output_parts.size(); ++to) {
      products +=
          channels[from] * form.output_parts[to] * (tiling.points - (doubled || conv.is_summed(to) ? skippable : 0));
    }
  }
  return 2 * static_cast<double>(inputs[first_input].shape.batch() * tiling.tile_count(conv.output) * products);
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
  if (conv != nullptr && conv->form.algorithm != cpu::Algorithm::direct) return cpu::product_flops(*conv, inputs, 1);
  const auto* sum = node.op.as<cpu::FusedFilterGradient>();
  if (sum == nullptr || sum->algorithm == cpu::Algorithm::direct) return node.op.flops(inputs, node.types);
  // A filter's gradient takes the products of its convolution.
  const cpu::ConvForm form{sum->window, false, sum->algorithm, {node.types[0].shape.channels()}};
  return cpu::product_flops({form, sum->incoming.extent, sum->image}, inputs, 0);
}

}  // namespace delta
