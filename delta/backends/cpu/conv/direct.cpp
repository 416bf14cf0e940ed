// Direct convolution, for any size, stride and dilation, in both directions. A piece of the input is gathered into a
// padded patch, after which each tap is just an offset for the register kernel.
#include <limits>

#include "delta/backends/cpu/conv/filter_sums.h"
#include "delta/backends/cpu/conv/operations.h"

namespace delta::cpu {
namespace {

// Four passes of the widest register kernel.
constexpr int64_t kMostColumns = 48;
constexpr int64_t kMostRows = 8;
// Half of a small second cache, leaving the rest to the filter.
constexpr int64_t kPatchBytes = 256 << 10;

// Where a piece's input lies in scratch space: [block][row][column phase][column][16]. With a stride, columns are dealt
// into phases, so that consecutive outputs read consecutive pixels.
class PatchLayout {
 public:
  PatchLayout(const Stencil& stencil, Extent positions, int64_t blocks, int64_t most_rows) : stencil_(stencil) {
    // A single row takes what several would.
    const int64_t fitting_rows = kPatchBytes / (blocks * kMostColumns * kBlock * int64_t{sizeof(float)});
    const int64_t folded =
        positions.rows == 1 && stencil.reach.rows == 0 ? std::clamp<int64_t>(fitting_rows, 1, most_rows) : 1;
    piece_.columns = even_size(positions.columns, folded * kMostColumns, kRowMultiple);
    phase_columns_ = piece_.columns + stencil.reach.columns / stencil.input_step.columns;
    const int64_t row_bytes = blocks * row_pitch() * static_cast<int64_t>(sizeof(float));
    const int64_t fitting = (kPatchBytes / row_bytes - stencil.reach.rows - 1) / stencil.input_step.rows + 1;
    // Fewer rows than the filter reaches would mostly gather halo.
    piece_.rows = even_size(positions.rows, std::min(std::max(fitting, stencil.reach.rows), most_rows));
    if (blocks * block_pitch() > std::numeric_limits<int32_t>::max()) {
      throw Error("the convolution reaches over too many pixels", "use a smaller kernel, stride or dilation");
    }
  }

  Extent piece() const { return piece_; }
  int64_t row_pitch() const { return stencil_.input_step.columns * phase_columns_ * kBlock; }
  int64_t output_row_pitch() const { return stencil_.input_step.rows * row_pitch(); }
  int64_t block_pitch() const { return input_rows(piece_.rows) * row_pitch() + kBlock; }
  // Whether one output row's pixels lead straight on to the next one's.
  bool is_dense() const { return output_row_pitch() == piece_.columns * kBlock; }

  int64_t offset(const Stencil::Tap& tap) const {
    const int64_t step = stencil_.input_step.columns;
    return tap.offset.rows * row_pitch() +
           (tap.offset.columns % step * phase_columns_ + tap.offset.columns / step) * kBlock;
  }

  void gather(const KernelCall& call, const ImageReader& image, Blocks blocks, const Piece& piece, float* patch) const {
    const Extent step = stencil_.input_step;
    for (const ChannelBlock& block : blocks) {
      for (int64_t phase = 0; phase < step.columns && phase <= stencil_.reach.columns; ++phase) {
        const Extent origin = input_of(piece).origin + Extent{0, phase};
        const Patch target{patch + phase * phase_columns_ * kBlock,
                           {input_rows(piece.extent.rows), phase_columns_},
                           row_pitch() / kBlock};
        image.read(call, block, piece.sample, origin, target, step.columns);
      }
      patch += block_pitch();
    }
  }

  Piece input_of(const Piece& output) const {
    const Extent step = stencil_.input_step;
    return {output.sample, output.origin * step + stencil_.origin, (output.extent - 1) * step + stencil_.reach + 1};
  }

 private:
  int64_t input_rows(int64_t rows) const { return (rows - 1) * stencil_.input_step.rows + stencil_.reach.rows + 1; }

  const Stencil& stencil_;
  Extent piece_;
  int64_t phase_columns_;
};

class DirectConv {
 public:
  DirectConv(const FusedConv& op, Request& request)
      : context_(request.device),
        stencil_(op.form.window, op.form.transposed),
        image_(request, op.image, 1, is_pointwise(op.form.window, op.image, request.inputs, 1)),
        output_(image_.is_one_row() ? image_.shape().extent() : op.output),
        layout_(stencil_, positions({}), std::ssize(image_.blocks()), kMostRows),
        pieces_{image_.shape().batch(), positions({}), layout_.piece()},
        writer_(request, op, pieces_.count()),
        filter_pitch_(op.form.window.size.area() * image_.shape().channels() * kBlock),
        result_pitch_((pieces_.size.area() + 1) * kBlock),
        patch_(per_worker(request, std::ssize(image_.blocks()) * layout_.block_pitch())),
        result_(per_worker(request, kMostGroupBlocks * result_pitch_)) {
    for (const Stencil::Phase& phase : stencil_.phases) {
      std::vector<Segment>& segments = segments_.emplace_back();
      for (const Stencil::Tap& tap : phase.taps) {
        int64_t offset = layout_.offset(tap);
        for (const ChannelBlock& block : image_.blocks()) {
          segments.push_back({static_cast<int32_t>(offset), static_cast<int32_t>(block.channels)});
          offset += layout_.block_pitch();
        }
      }
    }
  }

  void run(const KernelCall& call) const {
    writer_.run(call, [&](int worker, const ConvTask& task, int64_t item) { convolve(call, worker, task, item); });
  }

 private:
  // How many outputs the phase that starts at `first` has.
  Extent positions(Extent first) const { return ceil_div(output_ - first, stencil_.output_step); }

  // The outputs of all phases.
  Piece output_of(const Piece& positions) const {
    const Extent origin = positions.origin * stencil_.output_step;
    return {positions.sample, origin, min(positions.extent * stencil_.output_step, output_ - origin)};
  }

  int64_t rows_at_once(Extent extent) const { return layout_.is_dense() ? extent.rows : 1; }

  void convolve(const KernelCall& call, int worker, const ConvTask& task, int64_t item) const {
    const Piece piece = pieces_.at(item);
    layout_.gather(call, image_, image_.blocks(), piece, patch_(call, worker));
    for (const Blocks& group : task.groups) {
      Lookahead ahead;
      writer_.look_ahead(call, group, output_of(piece), ahead);
      if (&group == &task.groups.back() && item + 1 < task.end_item) {
        image_.look_ahead(call, image_.blocks(), layout_.input_of(pieces_.at(item + 1)), ahead);
      }
      ahead.spread_over(std::ssize(stencil_.phases) * piece.extent.rows / rows_at_once(piece.extent));
      writer_.begin_item(call, item, group);
      const float* filter = call.in(0) + group.front().index * filter_pitch_;
      for (size_t phase = 0; phase < stencil_.phases.size(); ++phase) {
        compute_phase(call, worker, item, group, phase, filter, ahead);
        filter += std::ssize(stencil_.phases[phase].taps) * image_.shape().channels() * kBlock;
      }
    }
  }

  void compute_phase(const KernelCall& call, int worker, int64_t item, Blocks group, size_t phase, const float* filter,
                     Lookahead& ahead) const {
    const Piece piece = pieces_.at(item);
    const Extent first = stencil_.phases[phase].first;
    const Extent extent = min(piece.extent, positions(first) - piece.origin);
    if (!fits_in({1, 1}, extent)) return;
    const Extent origin = piece.origin * stencil_.output_step + first;
    const int64_t pitch = pieces_.size.columns;
    const int64_t rows = rows_at_once(extent);
    float* result = result_(call, worker);
    for (int64_t row = 0; row < extent.rows; row += rows) {
      context_.conv.multiply({.left = patch_(call, worker) + row * layout_.output_row_pitch(),
                              .segments = segments_[phase],
                              .right = filter,
                              .right_block_pitch = filter_pitch_,
                              .out = result + row * pitch * kBlock,
                              .out_block_pitch = result_pitch_,
                              .rows = (rows - 1) * pitch + extent.columns,
                              .columns = column_count(group),
                              .ahead = ahead.next_share()});
    }
    for (int64_t i = 0; i < std::ssize(group); ++i) {
      writer_.write(call, item, group[i], piece.sample, origin, stencil_.output_step,
                    {result + i * result_pitch_, extent, pitch});
    }
  }

  Context& context_;
  Stencil stencil_;
  ImageReader image_;
  Extent output_;
  PatchLayout layout_;
  PieceGrid pieces_;
  ResultWriter writer_;
  int64_t filter_pitch_;
  int64_t result_pitch_;
  Scratch<float> patch_;
  Scratch<float> result_;
  // By phase.
  std::vector<std::vector<Segment>> segments_;
};

class DirectFilterGradient {
 public:
  DirectFilterGradient(const FusedFilterGradient& op, Request& request)
      : context_(request.device),
        stencil_(op.window, false),
        sums_(request, op, op.window.size.area()),
        layout_(stencil_, sums_.incoming().shape().extent(), sums_.input_group(), kMostGradientRows),
        pieces_{sums_.image().shape().batch(), sums_.incoming().shape().extent(), layout_.piece()},
        incoming_pitch_((pieces_.size.area() + 1) * kBlock),
        patch_(per_worker(request, sums_.input_group() * layout_.block_pitch())),
        incoming_(per_worker(request, sums_.output_group() * incoming_pitch_)) {
    sums_.divide(pieces_.count(), pieces_.size.area(), request);
    for (int64_t row = 0; row < pieces_.size.rows; ++row) {
      rows_.push_back(
          {static_cast<int32_t>(row * layout_.output_row_pitch()), static_cast<int32_t>(pieces_.size.columns)});
    }
  }

  void run(const KernelCall& call) const {
    sums_.run(call, [&](const FilterSums::Task& task, int64_t item) { add_piece(call, task, item); });
  }

 private:
  // Two blocks of such a piece's gradient, which every tap reads, about fit the first cache.
  static constexpr int64_t kMostGradientRows = 4;

  void add_piece(const KernelCall& call, const FilterSums::Task& task, int64_t index) const {
    const Piece piece = pieces_.at(index);
    float* patch = patch_(call, task.worker);
    float* incoming = incoming_(call, task.worker);
    layout_.gather(call, sums_.image(), task.inputs, piece, patch);
    for (int64_t o = 0; o < std::ssize(task.outputs); ++o) {
      const Patch target{
          incoming + o * incoming_pitch_, {piece.extent.rows, pieces_.size.columns}, pieces_.size.columns};
      sums_.incoming().read(call, task.outputs[o], piece.sample, piece.origin, target);
    }
    Lookahead ahead;
    if (index + 1 < task.end_item) {
      sums_.image().look_ahead(call, task.inputs, layout_.input_of(pieces_.at(index + 1)), ahead);
      sums_.incoming().look_ahead(call, task.outputs, pieces_.at(index + 1), ahead);
    }
    ahead.spread_over(ceil_div(std::ssize(task.outputs), 2) * std::ssize(task.inputs) *
                      std::ssize(stencil_.phases[0].taps));
    for (int64_t o = 0; o < std::ssize(task.outputs); o += 2) {
      const int64_t columns = column_count(task.outputs.subspan(o, std::min<int64_t>(2, std::ssize(task.outputs) - o)));
      for (int64_t i = 0; i < std::ssize(task.inputs); ++i) {
        for (const Stencil::Tap& tap : stencil_.phases[0].taps) {
          float* out = task.sums + o * task.block_pitch + tap.in_filter * task.tap_pitch + i * kBlock * kBlock;
          context_.conv.multiply_transposed({patch + i * layout_.block_pitch() + layout_.offset(tap),
                                             std::span(rows_).first(piece.extent.rows), incoming + o * incoming_pitch_,
                                             incoming_pitch_, out, task.block_pitch, task.inputs[i].channels, columns,
                                             index != task.first_item, ahead.next_share()});
        }
      }
    }
  }

  Context& context_;
  Stencil stencil_;
  FilterSums sums_;
  PatchLayout layout_;
  PieceGrid pieces_;
  int64_t incoming_pitch_;
  Scratch<float> patch_;
  Scratch<float> incoming_;
  std::vector<Segment> rows_;
};

}  // namespace

Launch direct_conv(const FusedConv& op, Request& request) { return planned<DirectConv>(op, request); }

Launch direct_filter_gradient(const FusedFilterGradient& op, Request& request) {
  return planned<DirectFilterGradient>(op, request);
}

}  // namespace delta::cpu
