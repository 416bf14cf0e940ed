// Remapping, along one axis and then the other. Along the rows, a whole line is taken for one pixel.
#include "delta/backends/cpu/kernels/context.h"
#include "delta/graph/ops/resampling.h"

namespace delta::cpu {
namespace {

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
    Division lines = divide_by_size(line_count(to_), std::max(from_.elements(), to_.elements()) / line_count(to_));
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

void add_remap_kernel(Kernels& table) { table.add(&planned<Remapper, ops::Remap, Request>); }

}  // namespace delta::cpu
