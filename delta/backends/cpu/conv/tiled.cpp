// Convolution of transformed tiles, by Winograd's algorithm or Fourier's, which need far fewer multiplications. A
// bundle of a few dozen tiles is transformed, multiplied at each of its points and transformed back while it is in
// cache.
#include "delta/backends/cpu/conv/filter_sums.h"
#include "delta/backends/cpu/conv/kernels.h"

namespace delta::cpu {
namespace {

// Output blocks that are multiplied before any is transformed back.
constexpr int64_t kOutputGroup = 4;
// With 64 channels in and out, a bundle's points take 440 kB, which a small second cache just holds.
constexpr int64_t kBundleTiles = 24;
// A filter that no second cache holds is streamed once per bundle, and a filter gradient's sums are read and written
// once per bundle, so there larger ones pay.
constexpr int64_t kLargeBundleTiles = 36;
constexpr int64_t kLargeFilterBytes = 1 << 20;
// Enough for a large machine, and few enough that adding up their statistics takes no time.
constexpr int64_t kMostTasks = 512;

// The output's tiles, in pieces, and the pieces in bundles. A bundle may span images, so small ones lose nothing.
class Bundles {
 public:
  Bundles(const Tiling& tiling, int64_t samples, Extent output, int64_t tiles_wanted)
      : tiling_(tiling), pieces_{samples, output} {
    for (const Axis axis : kAxes) {
      pieces_.size[axis] = even_size(output[axis], tiling.largest_piece[axis] * tiling.tile[axis], tiling.tile[axis]);
    }
    const int64_t piece_tiles = tiling.tile_count(pieces_.size);
    division_ = {pieces_.count(), even_size(pieces_.count(), tiles_wanted / piece_tiles)};
    capacity_ = round_up(division_.per_task * piece_tiles, kRowMultiple);
  }

  const Tiling& tiling() const { return tiling_; }
  int64_t count() const { return division_.tasks(); }
  int64_t pixels() const { return capacity_ * tiling_.tile.area(); }
  int64_t patch_size() const {
    return (pieces_.size.rows + tiling_.halo.rows) * (pieces_.size.columns + tiling_.halo.columns) * kBlock;
  }

  // Transformed tiles lie at [point][block][tile][16]. The extra line keeps the points, which a transform touches all
  // at once, out of each other's cache sets.
  int64_t block_pitch() const { return capacity_ * kBlock; }
  int64_t point_pitch(int64_t blocks) const { return blocks * block_pitch() + kBlock; }

  // Calls `visit(piece, offset of its first tile)`, and gives the number of tiles.
  template <class Visit>
  int64_t for_each_piece(int64_t bundle, const Visit& visit) const {
    int64_t tiles = 0;
    for (int64_t index = division_.first(bundle); index < division_.end(bundle); ++index) {
      const Piece piece = pieces_.at(index);
      visit(piece, tiles * kBlock);
      tiles += tiling_.tile_count(piece.extent);
    }
    return tiles;
  }

 private:
  Tiling tiling_;
  PieceGrid pieces_;
  Division division_;
  int64_t capacity_;
};

// One way of getting an image's tiles to their points.
struct TileReader {
  const ImageReader& image;
  Extent shift;
  Extent halo;
  TileTransforms::ToPoints transform;

  int64_t read(const KernelCall& call, const Bundles& bundles, int64_t bundle, Blocks blocks, float* scratch,
               TilePlanes planes) const {
    return bundles.for_each_piece(bundle, [&](const Piece& piece, int64_t offset) {
      const Extent tiled = bundles.tiling().whole_tiles(piece.extent);
      const Patch patch{scratch, {tiled.rows + halo.rows, tiled.columns + halo.columns}, tiled.columns + halo.columns};
      const Extent origin{piece.origin.rows + shift.rows, piece.origin.columns + shift.columns};
      for (const ChannelBlock& block : blocks) {
        image.read(call, block, piece.sample, origin, patch);
        transform(patch, block.channels, {planes.values + offset, planes.pitch});
        offset += bundles.block_pitch();
      }
    });
  }
};

class TiledConv {
 public:
  TiledConv(const FusedConv& op, const Request& request, Workspace& workspace)
      : context_(request.context),
        tiling_(op.form.algorithm, op.form.window.size),
        transforms_(transforms_of(op.form.algorithm, context_.conv)),
        image_(request, op.image, 1),
        reader_{image_, Stencil(op.form.window, op.form.transposed).origin, tiling_.halo, transforms_.input},
        group_(even_size(request.inputs[0].shape[0], kOutputGroup, 2)),
        bundles_(tiling_, image_.shape().batch(), op.output,
                 request.inputs[0].bytes() > kLargeFilterBytes ? kLargeBundleTiles : kBundleTiles),
        tasks_{bundles_.count(), ceil_div(bundles_.count(), kMostTasks)},
        writer_(request, op, tasks_.tasks(), workspace),
        input_pitch_(bundles_.point_pitch(std::ssize(image_.blocks()))),
        patch_(workspace.reserve(bundles_.patch_size(), context_.pool.size())),
        inputs_(workspace.reserve(tiling_.points * input_pitch_, context_.pool.size())),
        products_(workspace.reserve(tiling_.points * bundles_.point_pitch(group_), context_.pool.size())) {
    for (const ChannelBlock& block : image_.blocks()) {
      const int64_t offset = std::ssize(segments_) * bundles_.block_pitch();
      segments_.push_back({static_cast<int32_t>(offset), static_cast<int32_t>(block.channels)});
    }
  }

  void run(const KernelCall& call) const {
    context_.parallel(tasks_.tasks(), [&](int64_t task, int worker) {
      const ResultWriter::Sums sums = writer_.begin_task(call, task);
      for (int64_t bundle = tasks_.first(task); bundle < tasks_.end(task); ++bundle)
        convolve(call, worker, sums, bundle);
    });
    writer_.finish(call);
  }

 private:
  void convolve(const KernelCall& call, int worker, ResultWriter::Sums sums, int64_t bundle) const {
    float* patch = patch_(call, worker);
    const TilePlanes inputs{inputs_(call, worker), input_pitch_};
    const int64_t tiles = reader_.read(call, bundles_, bundle, image_.blocks(), patch, inputs);

    const int64_t filter_pitch = image_.shape().channels() * kBlock;
    const float* filter = call.in(0);
    for (Blocks rest = writer_.blocks(); !rest.empty(); filter += group_ * tiling_.points * filter_pitch) {
      const Blocks group = rest.first(std::min<size_t>(group_, rest.size()));
      rest = rest.subspan(group.size());
      const TilePlanes products{products_(call, worker), bundles_.point_pitch(std::ssize(group))};
      for (int64_t point = 0; point < tiling_.points; ++point) {
        context_.conv.multiply({inputs.values + point * inputs.pitch, segments_, filter + point * filter_pitch,
                                tiling_.points * filter_pitch, products.values + point * products.pitch,
                                bundles_.block_pitch(), tiles, column_count(group)});
      }
      bundles_.for_each_piece(bundle, [&](const Piece& piece, int64_t offset) {
        const Extent tiled = tiling_.whole_tiles(piece.extent);
        for (const ChannelBlock& block : group) {
          transforms_.output({products.values + offset, products.pitch}, block.channels, {patch, tiled, tiled.columns});
          writer_.write(call, sums, block, piece.sample, piece.origin, {1, 1}, {patch, piece.extent, tiled.columns});
          offset += bundles_.block_pitch();
        }
      });
    }
  }

  Context& context_;
  Tiling tiling_;
  const TileTransforms& transforms_;
  ImageReader image_;
  TileReader reader_;
  int64_t group_;
  Bundles bundles_;
  Division tasks_;
  ResultWriter writer_;
  int64_t input_pitch_;
  Scratch<float> patch_;
  Scratch<float> inputs_;
  Scratch<float> products_;
  std::vector<Segment> segments_;
};

class TiledFilterGradient {
 public:
  TiledFilterGradient(const FusedFilterGradient& op, const Request& request, Workspace& workspace)
      : context_(request.context),
        tiling_(op.algorithm, op.window.size),
        sums_(request, op, tiling_.points),
        image_{sums_.image(), Stencil(op.window, false).origin, tiling_.halo,
               transforms_of(op.algorithm, context_.conv).input},
        incoming_{sums_.incoming(), {}, {}, transforms_of(op.algorithm, context_.conv).output_gradient},
        bundles_(tiling_, sums_.image().shape().batch(), sums_.incoming().shape().extent(), kLargeBundleTiles),
        patch_(workspace.reserve(bundles_.patch_size(), context_.pool.size())),
        inputs_(workspace.reserve(tiling_.points * bundles_.point_pitch(sums_.input_group()), context_.pool.size())),
        gradients_(
            workspace.reserve(tiling_.points * bundles_.point_pitch(sums_.output_group()), context_.pool.size())) {
    sums_.divide(bundles_.count(), bundles_.pixels(), workspace);
  }

  void run(const KernelCall& call) const {
    sums_.run(call, [&](const FilterSums::Task& task) {
      for (int64_t bundle = task.first_item; bundle < task.end_item; ++bundle) add_bundle(call, task, bundle);
    });
  }

 private:
  void add_bundle(const KernelCall& call, const FilterSums::Task& task, int64_t bundle) const {
    float* patch = patch_(call, task.worker);
    const TilePlanes inputs{inputs_(call, task.worker), bundles_.point_pitch(std::ssize(task.inputs))};
    const TilePlanes gradients{gradients_(call, task.worker), bundles_.point_pitch(std::ssize(task.outputs))};
    image_.read(call, bundles_, bundle, task.inputs, patch, inputs);
    const Segment tiles{0,
                        static_cast<int32_t>(incoming_.read(call, bundles_, bundle, task.outputs, patch, gradients))};

    for (int64_t point = 0; point < tiling_.points; ++point) {
      for (int64_t i = 0; i < std::ssize(task.inputs); ++i) {
        context_.conv.multiply_transposed({inputs.values + point * inputs.pitch + i * bundles_.block_pitch(),
                                           {&tiles, 1},
                                           gradients.values + point * gradients.pitch,
                                           bundles_.block_pitch(),
                                           task.sums + point * task.tap_pitch + i * kBlock * kBlock,
                                           task.block_pitch,
                                           task.inputs[i].channels,
                                           column_count(task.outputs),
                                           bundle != task.first_item});
      }
    }
  }

  Context& context_;
  Tiling tiling_;
  FilterSums sums_;
  TileReader image_;
  TileReader incoming_;
  Bundles bundles_;
  Scratch<float> patch_;
  Scratch<float> inputs_;
  Scratch<float> gradients_;
};

}  // namespace

Kernel tiled_conv(const FusedConv& op, const Request& request) { return kernel_of<TiledConv>(op, request); }

Kernel tiled_filter_gradient(const FusedFilterGradient& op, const Request& request) {
  return kernel_of<TiledFilterGradient>(op, request);
}

}  // namespace delta::cpu
