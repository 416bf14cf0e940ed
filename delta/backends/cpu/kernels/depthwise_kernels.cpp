// Depthwise convolution and its gradients. A task copies the rows that it needs into a ring of padded lines, so that
// borders, strides and dilations are all just offsets, and whatever is fused is done once to each pixel.
#include <tuple>
#include <utility>

#include "delta/backends/cpu/kernels/context.h"
#include "delta/backends/cpu/kernels/fused_ops.h"

namespace delta::cpu {
namespace {

// Whole pixels are read from memory the fastest. Those of more channels are cut into groups of half as many.
constexpr int64_t kMostChannels = 256;
// So that a ring of 5 to 7 lines stays well within the second cache.
constexpr int64_t kLineSize = 8192;
// Each band reads the rows at its ends again.
constexpr int64_t kLeastBandRows = 4;
// So many rows' sums add up well in single precision.
constexpr int64_t kMostBandRows = 128;

// The taps along a row. Position p of a phase is the column p * phases + phase, and reads at p * step + source.
struct ColumnTaps {
  ColumnTaps(const Sliding& window, bool transposed)
      : phases(phase_map(window, Axis::columns, transposed)), step(transposed ? 1 : window.stride.columns) {
    std::tie(lowest, highest) = source_range(phases);
  }

  // The columns that so many positions read, when they are taken in whole blocks.
  int64_t span(int64_t positions) const {
    return (round_up(positions, kDepthwisePixels) - 1) * step + highest - lowest + 1;
  }

  AxisMap phases;
  int64_t step;
  int64_t lowest = 0;
  int64_t highest = 0;
};

struct Range {
  Range(const Partition& partition, int64_t task) : first(partition.first(task)), count(partition.count(task)) {}

  int64_t first;
  int64_t count;
};

// One task's share of the result.
struct Portion {
  int64_t sample;
  Range rows;
  Range positions;
  Range channels;
};

class DepthwisePlan {
 public:
  // `result` is the shape whose rows are gone through: the output's, or its gradient's.
  template <class Plain>
  DepthwisePlan(const Prepared<Plain>& op, bool transposed, const Shape& result, int64_t wanted_tasks, Request& request)
      : simd_(request.device.arrays),
        prelude_(op.prelude),
        activation_(op.activation),
        window_(op.plain.window),
        image_(request.inputs[0].shape),
        result_(result),
        columns_(window_, transposed),
        rows_(sliding_map(window_, Axis::rows, (transposed ? result : image_).extent(),
                          (transposed ? image_ : result).extent(), transposed)) {
    divide(wanted_tasks);
    ring_lines_ = std::min(window_.reach().rows, image_.extent().rows);
    line_size_ = columns_.span(strips_.per_task) * pitch_;
    ring_ = per_worker(request, ring_lines_ * line_size_);
    held_ = per_worker<int64_t>(request, ring_lines_);
    taps_ = per_worker<DepthwiseTap>(request, window_.size.area());
  }

  int64_t tasks() const { return result_.batch() * bands_.tasks() * strips_.tasks() * groups_.tasks(); }
  // Tasks take turns among these groups of channels.
  const Partition& groups() const { return groups_; }
  // Floats from one pixel to the next, and from one tap to the next, in scratch space.
  int64_t pitch() const { return pitch_; }
  int64_t most_positions() const { return strips_.per_task; }

  Portion portion(int64_t task) const {
    const int64_t strip = task / groups_.tasks();
    const int64_t band = strip / strips_.tasks();
    return {band / bands_.tasks(),
            {bands_, band % bands_.tasks()},
            {strips_, strip % strips_.tasks()},
            {groups_, task % groups_.tasks()}};
  }

  // Calls `body(line, offset, step)` for each phase of each of the portion's rows, with where its pixels are in the
  // result. `weights` is what the taps point to.
  template <class Body>
  void for_each_line(const KernelCall& call, const Portion& portion, int worker, float* weights,
                     const Body& body) const {
    std::fill_n(held_(call, worker), ring_lines_, -1);
    const int64_t phases = std::ssize(columns_.phases);
    const auto [height, width] = result_.extent();
    for (int64_t row = portion.rows.first; row < portion.rows.first + portion.rows.count; ++row) {
      for (int64_t phase = 0; phase < phases; ++phase) {
        DepthwiseTap* const taps = taps_(call, worker);
        DepthwiseTap* end = taps;
        int64_t next_row = 0;
        for (const AxisTap& down : rows_[row]) {
          const float* line = held_line(call, portion, worker, down.source);
          next_row = std::max(next_row, down.source + 1);
          for (const AxisTap& across : columns_.phases[phase]) {
            *end++ = {line + (across.source - columns_.lowest) * pitch_,
                      weights + (down.tap * window_.size.columns + across.tap) * pitch_};
          }
        }
        const int64_t column = portion.positions.first * phases + phase;
        const int64_t pixels = std::min(portion.positions.count, ceil_div(width - column, phases));
        const int64_t pixel = (portion.sample * height + row) * width + column;
        body(
            DepthwiseLine{
                {taps, end}, columns_.step * pitch_, pixels, portion.channels.count, upcoming(call, portion, next_row)},
            pixel * result_.channels() + portion.channels.first, phases * result_.channels());
      }
    }
  }

 private:
  void divide(int64_t wanted_tasks) {
    const int64_t channels = result_.channels();
    groups_ = divide_evenly(channels, channels > kMostChannels ? kMostChannels / 2 : channels, kBlock);
    // An odd number of cache lines spreads a channel's pixels over all sets of the cache.
    pitch_ = (groups_.per_task / kBlock | 1) * kBlock;

    const int64_t positions = ceil_div(result_.extent().columns, std::ssize(columns_.phases));
    const int64_t least_positions = 4 * (columns_.highest - columns_.lowest + 1);
    strips_ =
        divide_evenly(positions, std::max(kLineSize / (pitch_ * columns_.step), least_positions), kDepthwisePixels);

    const int64_t rows = result_.extent().rows;
    const int64_t bands = ceil_div(wanted_tasks, result_.batch() * strips_.tasks() * groups_.tasks());
    bands_ = divide_evenly(rows, std::clamp(ceil_div(rows, bands), kLeastBandRows, kMostBandRows));
  }

  // Where the portion will read a row of the image. Only whole pixels lie together and are worth fetching, so for a
  // group of channels it stays at the image's start.
  const float* upcoming(const KernelCall& call, const Portion& portion, int64_t row) const {
    const auto [height, width] = image_.extent();
    if (groups_.tasks() > 1 || row >= height) return call.in(0);
    const int64_t column = std::clamp<int64_t>(portion.positions.first * columns_.step + columns_.lowest, 0, width);
    return call.in(0) + ((portion.sample * height + row) * width + column) * image_.channels();
  }

  const float* held_line(const KernelCall& call, const Portion& portion, int worker, int64_t row) const {
    float* const line = ring_(call, worker) + row % ring_lines_ * line_size_;
    if (std::exchange(held_(call, worker)[row % ring_lines_], row) == row) return line;

    const auto [height, width] = image_.extent();
    const int64_t start = portion.positions.first * columns_.step + columns_.lowest;
    const int64_t span = columns_.span(portion.positions.count);
    const int64_t first = std::clamp<int64_t>(-start, 0, span);
    const int64_t end = std::clamp<int64_t>(width - start, first, span);
    std::fill(line, line + first * pitch_, 0.0F);
    std::fill(line + end * pitch_, line + span * pitch_, 0.0F);
    if (first == end) return line;

    const int64_t channel = portion.channels.first;
    const int64_t pixel = (portion.sample * height + row) * width + start + first;
    const Normalization normalization = normalization_of(prelude_, call, 2, channel);
    float* const inside = line + first * pitch_;
    const float* next = upcoming(call, portion, row + 1);
    simd_.spread_pixels({call.in(0) + pixel * image_.channels() + channel, image_.channels(), inside, pitch_,
                         portion.channels.count, end - first},
                        normalization, activation_ ? &*activation_ : nullptr, {next, next});
    return line;
  }

  const ArrayRoutines& simd_;
  Prelude prelude_;
  std::optional<ops::Unary> activation_;
  Sliding window_;
  Shape image_;
  Shape result_;
  ColumnTaps columns_;
  AxisMap rows_;
  Partition groups_;
  Partition strips_;
  Partition bands_;
  int64_t pitch_ = 0;
  int64_t ring_lines_ = 0;
  int64_t line_size_ = 0;
  Scratch<float> ring_;
  // The image's row that each line of the ring holds.
  Scratch<int64_t> held_;
  Scratch<DepthwiseTap> taps_;
};

Launch depthwise_kernel(const FusedDepthwise& op, Request& request) {
  const int64_t taps = op.plain.window.size.area();
  const Shape result = request.outputs[0].shape;
  // No sum reaches across tasks, so their number may follow that of the threads.
  const DepthwisePlan plan(op, op.plain.transposed, result, int64_t{4} * request.device.threads, request);
  const Scratch filters = per_worker(request, taps * plan.pitch());
  return [=, &context = request.device](const KernelCall& call) {
    context.parallel(plan.tasks(), [&](int64_t task, int worker) {
      const Portion portion = plan.portion(task);
      float* filter = filters(call, worker);
      context.arrays.spread_pixels(
          {call.in(1) + portion.channels.first, result.channels(), filter, plan.pitch(), portion.channels.count, taps},
          {}, nullptr, {});
      plan.for_each_line(call, portion, worker, filter, [&](const DepthwiseLine& line, int64_t at, int64_t step) {
        context.arrays.depthwise(line, call.out() + at, step);
      });
    });
  };
}

class FilterGradient {
 public:
  FilterGradient(const FusedDepthwiseFilterGradient& op, Request& request)
      : context_(request.device),
        taps_(op.plain.window.size.area()),
        plan_(op, false, request.inputs[1].shape, kAmpleTasks / 2, request),
        incoming_(per_worker(request, plan_.most_positions() * plan_.pitch())),
        sums_(request.reserve(taps_ * plan_.pitch(), plan_.tasks())) {}

  void run(const KernelCall& call) const {
    context_.parallel(plan_.tasks(), [&](int64_t task, int worker) { sum_portion(call, task, worker); });
    const int64_t groups = plan_.groups().tasks();
    context_.for_each(divide_by_size(taps_ * groups, plan_.tasks() / groups * plan_.pitch()),
                      [&](int64_t item, int) { add_up(call, item / groups, item % groups); });
  }

 private:
  void sum_portion(const KernelCall& call, int64_t task, int worker) const {
    float* sums = sums_(call, task);
    float* incoming = incoming_(call, worker);
    std::fill_n(sums, taps_ * plan_.pitch(), 0.0F);
    plan_.for_each_line(
        call, plan_.portion(task), worker, sums, [&](const DepthwiseLine& line, int64_t at, int64_t step) {
          context_.arrays.spread_pixels({call.in(1) + at, step, incoming, plan_.pitch(), line.channels, line.pixels},
                                        {}, nullptr, {});
          context_.arrays.depthwise_filter_gradient(line, incoming, plan_.pitch());
        });
  }

  void add_up(const KernelCall& call, int64_t tap, int64_t group) const {
    const Partition& groups = plan_.groups();
    const Range channels(groups, group);
    float* total = sums_(call, group) + tap * plan_.pitch();
    for (int64_t task = group + groups.tasks(); task < plan_.tasks(); task += groups.tasks()) {
      context_.add(total, sums_(call, task) + tap * plan_.pitch(), total, round_up(channels.count, kBlock));
    }
    std::copy_n(total, channels.count, call.out() + tap * groups.items + channels.first);
  }

  Context& context_;
  int64_t taps_;
  DepthwisePlan plan_;
  Scratch<float> incoming_;
  Scratch<float> sums_;
};

Launch plain_kernel(const ops::Depthwise& op, Request& request) { return depthwise_kernel({{op}}, request); }

Launch plain_filter_gradient_kernel(const ops::DepthwiseFilterGradient& op, Request& request) {
  return planned<FilterGradient>(FusedDepthwiseFilterGradient{{op}}, request);
}

}  // namespace

void add_depthwise_kernels(Kernels& table) {
  table.add(depthwise_kernel, &planned<FilterGradient, FusedDepthwiseFilterGradient, Request>, plain_kernel,
            plain_filter_gradient_kernel);
}

}  // namespace delta::cpu
