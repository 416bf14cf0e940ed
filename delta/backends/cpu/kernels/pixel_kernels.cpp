// Kernels that move whole pixels, row by row: concatenation, splitting, up-sampling, pooling and remapping.
#include "delta/backends/cpu/kernels/context.h"
#include "delta/backends/cpu/kernels/fused_ops.h"

namespace delta::cpu {
namespace {

using namespace ops;

// The lines of `shape`, in tasks that suit the larger of the first input and output.
Partition lines_of(const Shape& shape, const KernelCall& call) {
  const int64_t work = std::max(call.inputs[0].shape().elements(), call.outputs[0].shape().elements());
  return divide_by_size(line_count(shape), work / line_count(shape));
}

// Between a joined image and its parts.
template <class Op>
void move_channels(const Op&, Context& context, const KernelCall& call) {
  constexpr bool kJoins = std::is_same_v<Op, Concatenate>;
  const Shape whole = (kJoins ? call.outputs : call.inputs)[0].shape();
  context.for_each(lines_of(whole, call), [&](int64_t line, int) {
    float* joined = (kJoins ? call.out() : call.in(0)) + line * line_size(whole);
    for (const TensorView& view : kJoins ? call.inputs : call.outputs) {
      const int64_t channels = view.shape().channels();
      float* part = static_cast<float*>(view.data) + line * line_size(view.shape());
      if constexpr (kJoins) {
        context.arrays.move_pixels(part, channels, joined, whole[3], channels, false, whole[2]);
      } else {
        context.arrays.move_pixels(joined, whole[3], part, channels, channels, false, whole[2]);
      }
      joined += channels;
    }
  });
}

template <class Op>
void run_up_sample(const Op& op, Context& context, const KernelCall& call) {
  constexpr bool kForward = std::is_same_v<Op, UpSample>;
  const Shape small = (kForward ? call.inputs : call.outputs)[0].shape();
  context.for_each(lines_of(small, call), [&](int64_t line, int) {
    const auto [rows, columns] = op.factor;
    const int64_t channels = small.channels();
    float* coarse = (kForward ? call.in(0) : call.out()) + line * line_size(small);
    for (int64_t copy = 0; copy < op.factor.area(); ++copy) {
      float* fine = (kForward ? call.out() : call.in(0)) + (line * rows + copy / columns) * line_size(small) * columns +
                    copy % columns * channels;
      if constexpr (kForward) {
        context.arrays.move_pixels(coarse, channels, fine, channels * columns, channels, false, small[2]);
      } else {
        context.arrays.move_pixels(fine, channels * columns, coarse, channels, channels, copy > 0, small[2]);
      }
    }
  });
}

struct PoolPlan {
  FusedPool op;
  Shape image;
  Shape pooled;
  size_t image_input;

  // The image's row at which an output row's window starts, or would if it did not reach outside.
  int64_t window_start(int64_t row) const {
    return std::clamp<int64_t>(op.window.position(Axis::rows, row, 0), 0, image.extent().rows);
  }
  int64_t offset(int64_t sample, int64_t row) const { return (sample * image.extent().rows + row) * line_size(image); }

  PoolRow row(const KernelCall& call, int64_t sample, int64_t row) const {
    const int64_t end = std::min(op.window.position(Axis::rows, row, op.window.size.rows), image.extent().rows);
    return {call.in(image_input) + offset(sample, window_start(row)),
            end - window_start(row),
            image.extent().columns,
            image.channels(),
            pooled.extent().columns,
            op.window,
            normalization_of(op.prelude, call, image_input + 1)};
  }
};

void run_pool(const FusedPool& op, Context& context, const KernelCall& call) {
  const PoolPlan plan{op, call.inputs[0].shape(), call.outputs[0].shape(), 0};
  const int64_t rows = plan.pooled.extent().rows;
  context.for_each(lines_of(plan.pooled, call), [&](int64_t line, int) {
    context.arrays.max_pool(plan.row(call, line / rows, line % rows), call.out() + line * line_size(plan.pooled));
  });
}

void run_pool_gradient(const FusedPoolGradient& op, Context& context, const KernelCall& call) {
  const PoolPlan plan{op.pool, call.inputs[1].shape(), call.inputs[0].shape(), 1};
  const int64_t rows = plan.pooled.extent().rows;
  // A band adds only to its own rows of the image, so it also goes through the windows above that reach into them.
  const int64_t overlap = ceil_div(op.pool.window.size.rows, op.pool.window.stride.rows) - 1;
  Partition bands = divide_by_size(rows, 4 * line_size(plan.pooled));
  bands.per_task = std::max(bands.per_task, 4 * overlap);
  const float* addend = op.accumulates ? call.in(call.inputs.size() - 1) : nullptr;
  context.parallel(plan.image.batch() * bands.tasks(), [&](int64_t task, int) {
    const int64_t sample = task / bands.tasks();
    const int64_t first = bands.first(task % bands.tasks());
    const int64_t end = bands.end(task % bands.tasks());
    const int64_t from = plan.offset(sample, plan.window_start(first));
    const int64_t to = plan.offset(sample, end == rows ? plan.image.extent().rows : plan.window_start(end));
    if (addend == nullptr) {
      std::fill(call.out() + from, call.out() + to, 0.0F);
    } else if (addend != call.out()) {
      std::copy(addend + from, addend + to, call.out() + from);
    }
    for (int64_t row = std::max<int64_t>(first - overlap, 0); row < end; ++row) {
      const int64_t start = plan.offset(sample, plan.window_start(row));
      context.arrays.max_pool_gradient(plan.row(call, sample, row),
                                       call.in(0) + (sample * rows + row) * line_size(plan.pooled), call.out() + start,
                                       from - start, to - start);
    }
  });
}

// An AxisMap in the form that combine_pixels() takes, for a line of `sources` pixels. If the map names more, they take
// turns in those places.
class Blends {
 public:
  Blends(const AxisMap& map, int64_t sources, int64_t channels) : channels_(channels) {
    const auto has_room = [&](int64_t pixel, int64_t pixels) { return (pixels - pixel) * channels >= kBlock; };
    bool roomy = true;
    for (int64_t pixel = 0; pixel < std::ssize(map); ++pixel) {
      roomy = roomy && has_room(pixel, std::ssize(map));
      for (const AxisTap& tap : map[pixel]) {
        terms_.push_back({tap.source % sources * channels, static_cast<float>(tap.weight)});
        roomy = roomy && has_room(tap.source % sources, sources);
      }
      starts_.push_back(std::ssize(terms_));
      if (roomy) ++roomy_pixels_;
    }
  }

  Blending all() const { return {terms_.data(), starts_, channels_, roomy_pixels_}; }
  Blending only(int64_t pixel) const { return {terms_.data(), std::span(starts_).subspan(pixel, 2), channels_, 0}; }

 private:
  int64_t channels_;
  std::vector<Blending::Term> terms_;
  std::vector<int64_t> starts_{0};
  int64_t roomy_pixels_ = 0;
};

// Along one axis and then the other. Along the rows, a whole line is taken for one pixel.
class Remapper {
 public:
  Remapper(const ops::Remap& op, Request& request)
      : context_(request.device),
        from_(request.inputs[0].shape),
        to_(request.outputs[0].shape),
        // Whole lines are the quicker to blend, so the columns are done where there are fewer lines.
        columns_first_(op.kind >= Remapping::bilinear && !op.transposed && to_.extent().rows > from_.extent().rows),
        row_map_(op.map(Axis::rows)),
        rows_(columns_first_ ? Blends(row_map_, kHeldLines, line_size(to_))
                             : Blends(row_map_, from_.extent().rows, line_size(from_))),
        columns_(op.map(Axis::columns), from_.extent().columns, from_.channels()),
        between_(per_worker(request, columns_first_ ? kHeldLines * line_size(to_) : line_size(from_))) {}

  void run(const KernelCall& call) const {
    Partition lines = divide_by_size(line_count(to_), std::max(from_.elements(), to_.elements()) / line_count(to_));
    // Lines of one task share what they are made from.
    lines.per_task = std::max(lines.per_task, lines.items / (int64_t{8} * context_.threads));
    context_.parallel(lines.tasks(),
                      [&](int64_t task, int worker) { write(call, lines.first(task), lines.end(task), worker); });
  }

 private:
  // Lines of the output.
  void write(const KernelCall& call, int64_t first, int64_t end, int worker) const {
    float* between = between_(call, worker);
    std::array<const float*, kHeldLines> held{};
    for (int64_t line = first; line < end; ++line) {
      const int64_t row = line % to_.extent().rows;
      const std::vector<AxisTap>& taps = row_map_[row];
      const float* image = call.in(0) + line / to_.extent().rows * from_.extent().rows * line_size(from_);
      float* out = call.out() + line * line_size(to_);
      if (columns_first_) {
        for (const AxisTap& tap : taps) {
          const float* source = image + tap.source * line_size(from_);
          if (std::exchange(held[tap.source % kHeldLines], source) == source) continue;
          context_.arrays.combine_pixels(columns_.all(), source, between + tap.source % kHeldLines * line_size(to_));
        }
        context_.arrays.combine_pixels(rows_.only(row), between, out);
      } else if (taps.size() == 1 && taps[0].weight == 1) {
        context_.arrays.combine_pixels(columns_.all(), image + taps[0].source * line_size(from_), out);
      } else {
        context_.arrays.combine_pixels(rows_.only(row), image, between);
        context_.arrays.combine_pixels(columns_.all(), between, out);
      }
    }
  }

  // A resized row is made from two neighbours at most.
  static constexpr int64_t kHeldLines = 2;

  Context& context_;
  Shape from_;
  Shape to_;
  bool columns_first_;
  AxisMap row_map_;
  Blends rows_;
  Blends columns_;
  Scratch<float> between_;
};

}  // namespace

void add_pixel_kernels(Kernels& table) {
  table.add(&move_channels<Concatenate>, &move_channels<Split>, &run_up_sample<UpSample>,
            &run_up_sample<UpSampleGradient>, run_pool, run_pool_gradient, &planned<Remapper, Remap, Request>);
}

}  // namespace delta::cpu
