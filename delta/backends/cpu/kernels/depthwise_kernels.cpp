// Depthwise convolution and its gradients. A task copies the rows that it needs into a ring of padded lines, so that
// borders, strides and dilations are all just offsets, and whatever is fused is done once to each pixel.
#include "delta/backends/cpu/kernels/context.h"
#include "delta/backends/cpu/kernels/depthwise.h"
#include "delta/graph/axis_map.h"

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

// The taps along a row. A transposed convolution's columns take turns among as many phases as its stride, so that no
// zeros are multiplied. Position p of a phase is the column p * phases + phase, and reads at p * step + source.
struct ColumnTaps {
  ColumnTaps(const Sliding& window, bool transposed)
      : phases(transposed ? window.stride.columns : 1), step(transposed ? 1 : window.stride.columns) {
    for (int64_t tap = 0; tap < window.size.columns; ++tap) {
      const int64_t offset = window.position(Axis::columns, 0, tap);
      const int64_t turns = floor_div(offset, std::ssize(phases));
      const int64_t source = transposed ? -turns : offset;
      phases[offset - turns * std::ssize(phases)].push_back({source, tap});
      lowest = tap == 0 ? source : std::min(lowest, source);
      highest = tap == 0 ? source : std::max(highest, source);
    }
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
  Range(const Division& division, int64_t task) : first(division.first(task)), count(division.end(task) - first) {}

  int64_t first;
  int64_t count;
};

// One task's share of the result.
struct Piece {
  int64_t sample;
  Range rows;
  Range positions;
  Range channels;
};

class DepthwisePlan {
 public:
  // `result` is the shape whose rows are gone through: the output's, or its gradient's.
  template <class Plain>
  DepthwisePlan(const Prepared<Plain>& op, bool transposed, const Shape& result, int64_t wanted_tasks,
                const Request& request, Workspace& workspace)
      : simd_(request.context.arrays),
        prelude_(op.prelude),
        activation_(op.activation),
        window_(op.plain.window),
        image_(request.inputs[0].shape),
        result_(result),
        columns_(window_, transposed) {
    const int64_t image_rows = image_.extent().rows;
    const int64_t rows = result.extent().rows;
    rows_ = transposed ? transpose(sliding_map(window_, Axis::rows, rows, image_rows), rows)
                       : sliding_map(window_, Axis::rows, image_rows, rows);
    divide(wanted_tasks);
    ring_lines_ = std::min(window_.reach(Axis::rows), image_rows);
    line_size_ = columns_.span(strips_.per_task) * pitch_;
    const int workers = request.context.pool.size();
    ring_ = workspace.reserve(ring_lines_ * line_size_, workers);
    held_ = workspace.reserve<int64_t>(ring_lines_, workers);
    taps_ = workspace.reserve<DepthwiseTap>(window_.size.area(), workers);
  }

  int64_t tasks() const { return result_.batch() * bands_.tasks() * strips_.tasks() * groups_.tasks(); }
  // Tasks take turns among these groups of channels.
  const Division& groups() const { return groups_; }
  // Floats from one pixel to the next, and from one tap to the next, in scratch space.
  int64_t pitch() const { return pitch_; }
  int64_t most_positions() const { return strips_.per_task; }

  Piece piece(int64_t task) const {
    const int64_t strip = task / groups_.tasks();
    const int64_t band = strip / strips_.tasks();
    return {band / bands_.tasks(),
            {bands_, band % bands_.tasks()},
            {strips_, strip % strips_.tasks()},
            {groups_, task % groups_.tasks()}};
  }

  // Calls `body(line, offset, step)` for each phase of each of the piece's rows, with where its pixels are in the
  // result. `weights` is what the taps point to.
  template <class Body>
  void for_each_line(const KernelCall& call, const Piece& piece, int worker, float* weights, const Body& body) const {
    std::fill_n(held_(call, worker), ring_lines_, -1);
    const int64_t phases = std::ssize(columns_.phases);
    const auto [height, width] = result_.extent();
    for (int64_t row = piece.rows.first; row < piece.rows.first + piece.rows.count; ++row) {
      for (int64_t phase = 0; phase < phases; ++phase) {
        DepthwiseTap* const taps = taps_(call, worker);
        DepthwiseTap* end = taps;
        int64_t next_row = 0;
        for (const AxisTap& down : rows_[row]) {
          const float* line = held_line(call, piece, worker, down.source);
          next_row = std::max(next_row, down.source + 1);
          for (const AxisTap& across : columns_.phases[phase]) {
            *end++ = {line + (across.source - columns_.lowest) * pitch_,
                      weights + (down.tap * window_.size.columns + across.tap) * pitch_};
          }
        }
        const int64_t column = piece.positions.first * phases + phase;
        const int64_t pixels = std::min(piece.positions.count, ceil_div(width - column, phases));
        const int64_t pixel = (piece.sample * height + row) * width + column;
        body(
            DepthwiseLine{
                {taps, end}, columns_.step * pitch_, pixels, piece.channels.count, upcoming(call, piece, next_row)},
            pixel * result_.channels() + piece.channels.first, phases * result_.channels());
      }
    }
  }

 private:
  void divide(int64_t wanted_tasks) {
    const auto in_blocks = [](int64_t items, int64_t most, int64_t block) {
      return Division{items, round_up(divide_evenly(items, most).per_task, block)};
    };
    const int64_t channels = result_.channels();
    groups_ = in_blocks(channels, channels > kMostChannels ? kMostChannels / 2 : channels, kBlock);
    // An odd number of cache lines spreads a channel's pixels over all sets of the cache.
    pitch_ = (groups_.per_task / kBlock | 1) * kBlock;

    const int64_t positions = ceil_div(result_.extent().columns, std::ssize(columns_.phases));
    const int64_t worth_its_margins = 4 * (columns_.highest - columns_.lowest + 1);
    strips_ = in_blocks(positions, std::max(kLineSize / (pitch_ * columns_.step), worth_its_margins), kDepthwisePixels);

    const int64_t rows = result_.extent().rows;
    const int64_t bands = ceil_div(wanted_tasks, result_.batch() * strips_.tasks() * groups_.tasks());
    bands_ = divide_evenly(rows, std::clamp(ceil_div(rows, bands), kLeastBandRows, kMostBandRows));
  }

  // Where the piece will read a row of the image. Only whole pixels lie together and are worth fetching, so for a group
  // of channels it stays at the image's start.
  const float* upcoming(const KernelCall& call, const Piece& piece, int64_t row) const {
    const auto [height, width] = image_.extent();
    if (groups_.tasks() > 1 || row >= height) return call.in(0);
    const int64_t column = std::clamp<int64_t>(piece.positions.first * columns_.step + columns_.lowest, 0, width);
    return call.in(0) + ((piece.sample * height + row) * width + column) * image_.channels();
  }

  const float* held_line(const KernelCall& call, const Piece& piece, int worker, int64_t row) const {
    float* const line = ring_(call, worker) + row % ring_lines_ * line_size_;
    if (std::exchange(held_(call, worker)[row % ring_lines_], row) == row) return line;

    const auto [height, width] = image_.extent();
    const int64_t start = piece.positions.first * columns_.step + columns_.lowest;
    const int64_t span = columns_.span(piece.positions.count);
    const int64_t first = std::clamp<int64_t>(-start, 0, span);
    const int64_t end = std::clamp<int64_t>(width - start, first, span);
    std::fill(line, line + first * pitch_, 0.0F);
    std::fill(line + end * pitch_, line + span * pitch_, 0.0F);
    if (first == end) return line;

    const int64_t channel = piece.channels.first;
    const int64_t pixel = (piece.sample * height + row) * width + start + first;
    Normalization normalization;
    if (prelude_ != Prelude::none) {
      normalization = {call.in(2) + channel, call.in(3) + channel, prelude_ == Prelude::affine_relu};
    }
    float* const inside = line + first * pitch_;
    const float* next = upcoming(call, piece, row + 1);
    simd_.spread_pixels({call.in(0) + pixel * image_.channels() + channel, image_.channels(), inside, pitch_,
                         piece.channels.count, end - first},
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
  Division groups_;
  Division strips_;
  Division bands_;
  int64_t pitch_ = 0;
  int64_t ring_lines_ = 0;
  int64_t line_size_ = 0;
  Scratch<float> ring_;
  // The image's row that each line of the ring holds.
  Scratch<int64_t> held_;
  Scratch<DepthwiseTap> taps_;
};

Kernel depthwise_kernel(const FusedDepthwise& op, const Request& request) {
  const int workers = request.context.pool.size();
  const int64_t taps = op.plain.window.size.area();
  const Shape result = request.outputs[0].shape;
  Workspace workspace;
  // No sum reaches across tasks, so their number may follow that of the threads.
  const DepthwisePlan plan(op, op.plain.transposed, result, int64_t{4} * workers, request, workspace);
  const Scratch filters = workspace.reserve(taps * plan.pitch(), workers);
  return {[=, &context = request.context](const KernelCall& call) {
            context.parallel(plan.tasks(), [&](int64_t task, int worker) {
              const Piece piece = plan.piece(task);
              float* filter = filters(call, worker);
              context.arrays.spread_pixels({call.in(1) + piece.channels.first, result.channels(), filter, plan.pitch(),
                                            piece.channels.count, taps},
                                           {}, nullptr, {});
              plan.for_each_line(call, piece, worker, filter, [&](const DepthwiseLine& line, int64_t at, int64_t step) {
                context.arrays.depthwise(line, call.out() + at, step);
              });
            });
          },
          workspace.bytes()};
}

class FilterGradient {
 public:
  FilterGradient(const FusedDepthwiseFilterGradient& op, const Request& request, Workspace& workspace)
      : context_(request.context),
        taps_(op.plain.window.size.area()),
        plan_(op, false, request.inputs[1].shape, kAmpleTasks / 2, request, workspace),
        incoming_(workspace.reserve(plan_.most_positions() * plan_.pitch(), context_.pool.size())),
        sums_(workspace.reserve(taps_ * plan_.pitch(), plan_.tasks())) {}

  void run(const KernelCall& call) const {
    context_.parallel(plan_.tasks(), [&](int64_t task, int worker) { sum_piece(call, task, worker); });
    const int64_t groups = plan_.groups().tasks();
    context_.for_each(divide_by_size(taps_ * groups, plan_.tasks() / groups * plan_.pitch()),
                      [&](int64_t item, int) { add_up(call, item / groups, item % groups); });
  }

 private:
  void sum_piece(const KernelCall& call, int64_t task, int worker) const {
    float* sums = sums_(call, task);
    float* incoming = incoming_(call, worker);
    std::fill_n(sums, taps_ * plan_.pitch(), 0.0F);
    plan_.for_each_line(
        call, plan_.piece(task), worker, sums, [&](const DepthwiseLine& line, int64_t at, int64_t step) {
          context_.arrays.spread_pixels({call.in(1) + at, step, incoming, plan_.pitch(), line.channels, line.pixels},
                                        {}, nullptr, {});
          context_.arrays.depthwise_filter_gradient(line, incoming, plan_.pitch());
        });
  }

  void add_up(const KernelCall& call, int64_t tap, int64_t group) const {
    const Division& groups = plan_.groups();
    const Range channels(groups, group);
    float* total = sums_(call, group) + tap * plan_.pitch();
    for (int64_t task = group + groups.tasks(); task < plan_.tasks(); task += groups.tasks()) {
      context_.arrays.binary(ops::Binary::Kind::add, total, sums_(call, task) + tap * plan_.pitch(), total,
                             round_up(channels.count, kBlock));
    }
    std::copy_n(total, channels.count, call.out() + tap * groups.items + channels.first);
  }

  Context& context_;
  int64_t taps_;
  DepthwisePlan plan_;
  Scratch<float> incoming_;
  Scratch<float> sums_;
};

Kernel filter_gradient_kernel(const FusedDepthwiseFilterGradient& op, const Request& request) {
  Workspace workspace;
  const FilterGradient gradient(op, request, workspace);
  return {[gradient](const KernelCall& call) { gradient.run(call); }, workspace.bytes()};
}

Kernel plain_kernel(const ops::Depthwise& op, const Request& request) { return depthwise_kernel({{op}}, request); }

Kernel plain_filter_gradient_kernel(const ops::DepthwiseFilterGradient& op, const Request& request) {
  return filter_gradient_kernel({{op}}, request);
}

}  // namespace

void add_depthwise_kernels(KernelTable& table) {
  table.add(depthwise_kernel, filter_gradient_kernel, plain_kernel, plain_filter_gradient_kernel);
}

}  // namespace delta::cpu
