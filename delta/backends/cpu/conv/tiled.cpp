// Convolution of transformed tiles, by Winograd's algorithm or Fourier's, which need far fewer multiplications. A
// bundle of a few dozen tiles is transformed, multiplied at each of its points and transformed back while it is in
// cache.
#include "delta/backends/cpu/conv/filter_sums.h"
#include "delta/backends/cpu/conv/operations.h"

namespace delta::cpu {
namespace {

// With 64 channels, the points of 24 of Winograd's tiles take 400 kB, which a small second cache just holds.
// Fourier's have six times as many points.
constexpr int64_t kWinogradTiles = 24;
constexpr int64_t kFourierTiles = 12;
// A filter that no cache holds is streamed once per bundle, and a filter gradient's sums are read and written once per
// bundle, so there larger ones pay.
constexpr int64_t kLargeFilterBytes = 16 << 20;
constexpr int64_t kFurtherTiles = 12;

// Bundles are as small as they can be where there would otherwise be too few for a large machine, unless the filter is
// too large for a second cache. Its many channels can then be shared out instead.
constexpr int64_t kFewestBundles = 64;
constexpr int64_t kSmallFilterBytes = 1 << 20;

int64_t usual_tiles(Algorithm algorithm) { return is_winograd(algorithm) ? kWinogradTiles : kFourierTiles; }

int64_t bundle_tiles(Algorithm algorithm, int64_t tiles, int64_t filter_bytes) {
  if (filter_bytes > kSmallFilterBytes)
    return usual_tiles(algorithm) + (filter_bytes > kLargeFilterBytes ? kFurtherTiles : 0);
  return std::clamp(round_down(tiles / kFewestBundles, kRowsAtOnce), kRowsAtOnce, usual_tiles(algorithm));
}

Piece halved(const Piece& piece) { return {piece.sample, piece.origin / 2, piece.extent / 2}; }

// The output's tiles, row by row, in bundles. A bundle may span rows and images, so small ones lose nothing.
class Bundles {
 public:
  Bundles(const Tiling& tiling, int64_t samples, Extent output, int64_t tiles_wanted)
      : tiling_(tiling),
        tiles_{samples, output, tiling.tile},
        partition_(divide_evenly(tiles_.count(), tiles_wanted, kRowsAtOnce)) {}

  const Tiling& tiling() const { return tiling_; }
  int64_t capacity() const { return partition_.per_task; }
  int64_t count() const { return partition_.tasks(); }
  int64_t patch_size() const {
    return (tiling_.tile * Extent{1, tiling_.longest_piece} + tiling_.halo).area() * kBlock;
  }

  // Transformed tiles lie at [point][block][tile][16]. The extra line keeps the points, which a transform touches all
  // at once, out of each other's cache sets.
  int64_t block_pitch() const { return capacity() * kBlock; }
  int64_t point_pitch(int64_t blocks) const { return blocks * block_pitch() + kBlock; }

  // Calls `visit(piece, offset of its first tile)` for runs of at most `longest` tiles, and gives the number of tiles.
  template <class Visit>
  int64_t for_each_piece(int64_t bundle, int64_t longest, const Visit& visit) const {
    const int64_t first = partition_.first(bundle);
    const int64_t count = partition_.count(bundle);
    const Extent tile = tiling_.tile;
    for (int64_t done = 0; done < count;) {
      Piece piece = tiles_.at(first + done);
      const int64_t columns_left = tiles_.image.columns - piece.origin.columns;
      const int64_t run = std::min({longest, count - done, ceil_div(columns_left, tile.columns)});
      piece.extent.columns = std::min(run * tile.columns, columns_left);
      visit(piece, done * kBlock);
      done += run;
    }
    return count;
  }

 private:
  Tiling tiling_;
  PieceGrid tiles_;
  Partition partition_;
};

// One way of getting an image's tiles to their points.
class TileReader {
 public:
  // For a convolution's input.
  TileReader(const ImageReader& image, const Bundles& bundles, const TileTransforms& transforms, Extent shift,
             Extent output)
      : image_(image),
        bundles_(bundles),
        transform_(transforms.input),
        transform_doubled_(transforms.doubled_input),
        reads_in_place_(transforms.doubled_input != nullptr),
        shift_(shift),
        halo_(bundles.tiling().halo) {
    for (size_t part = 0; part < image.source().parts.size() && transform_doubled_ != nullptr; ++part) {
      doubled_.push_back(cpu::is_doubled(image.source(), part, shift, output));
    }
  }

  // For the gradient of its output.
  TileReader(const ImageReader& image, const Bundles& bundles, const TileTransforms& transforms)
      : image_(image),
        bundles_(bundles),
        transform_(transforms.output_gradient),
        reads_in_place_(transforms.doubled_input != nullptr) {}

  // Its skippable points are then zero, and are not written.
  bool is_doubled(const ChannelBlock& block) const { return !doubled_.empty() && doubled_[block.part]; }
  // Gives the number of tiles.
  int64_t read(const KernelCall& call, int64_t bundle, Blocks blocks, float* scratch, TilePlanes planes) const {
    return bundles_.for_each_piece(bundle, bundles_.tiling().longest_piece, [&](const Piece& output, int64_t offset) {
      const Piece input = input_of(output);
      for (const ChannelBlock& block : blocks) {
        const TilePlanes points{planes.values + offset, planes.pitch};
        if (is_doubled(block)) {
          transform_doubled_(image_.undoubled_patch(call, block, input, scratch), block.channels, points);
        } else if (reads_in_place_) {
          transform_(image_.patch(call, block, input, scratch), block.channels, points);
        } else {
          const Patch patch{scratch, input.extent, input.extent.columns};
          image_.read(call, block, input.sample, input.origin, patch);
          transform_(patch, block.channels, points);
        }
        offset += bundles_.block_pitch();
      }
    });
  }

  void look_ahead(const KernelCall& call, int64_t bundle, Blocks blocks, Lookahead& ahead) const {
    bundles_.for_each_piece(bundle, bundles_.capacity(), [&](const Piece& output, int64_t) {
      image_.look_ahead(call, blocks, input_of(output), ahead);
    });
  }

 private:
  Piece input_of(const Piece& output) const {
    return {output.sample, output.origin + shift_, bundles_.tiling().whole_tiles(output.extent) + halo_};
  }

  const ImageReader& image_;
  const Bundles& bundles_;
  TileTransforms::ToPoints transform_;
  TileTransforms::ToPoints transform_doubled_ = nullptr;
  // Fourier's tiles are so tall that in a tensor their rows would fight for the same cache sets.
  bool reads_in_place_;
  Extent shift_;
  Extent halo_;
  // By part.
  std::vector<bool> doubled_;
};

class TiledConv {
 public:
  TiledConv(const FusedConv& op, Request& request)
      : context_(request.device),
        tiling_(op.form.algorithm, op.form.window.size),
        transforms_(transforms_of(op.form.algorithm, context_.conv)),
        image_(request, op.image, 1),
        bundles_(tiling_, image_.shape().batch(), op.output,
                 bundle_tiles(op.form.algorithm, image_.shape().batch() * tiling_.tile_count(op.output),
                              request.inputs[0].bytes())),
        reader_(image_, bundles_, transforms_, Stencil(op.form.window, op.form.transposed).origin, op.output),
        writer_(request, op, bundles_.count()),
        writes_in_place_(is_winograd(op.form.algorithm) && !op.moments),
        filter_pitch_(request.inputs[0].shape[2] * kBlock) {
    const int64_t group_blocks = std::min(kMostGroupBlocks, request.inputs[0].shape[0]);
    input_pitch_ = bundles_.point_pitch(std::max(std::ssize(image_.blocks()), group_blocks));
    patch_ = per_worker(request, bundles_.patch_size());
    inputs_ = per_worker(request, (tiling_.points + 1) * input_pitch_);
    if (std::ranges::any_of(writer_.tasks(), [](const ConvTask& task) { return task.groups.size() > 1; })) {
      products_ = per_worker(request, tiling_.points * bundles_.point_pitch(group_blocks));
    }
    int32_t skipped = 0;
    for (const ChannelBlock& block : image_.blocks()) {
      const auto offset = static_cast<int32_t>(block.index * bundles_.block_pitch());
      const auto depth = static_cast<int32_t>(block.channels);
      segments_.push_back({offset, depth});
      if (reader_.is_doubled(block)) {
        skipped += depth;
      } else {
        skipping_segments_.push_back({offset, depth, std::exchange(skipped, 0)});
      }
    }
    for (int64_t point = 0; point < tiling_.points; ++point) is_skippable_.push_back(tiling_.is_skippable(point));
  }

  void run(const KernelCall& call) const {
    writer_.run(call, [&](int worker, const ConvTask& task, int64_t item) { convolve(call, worker, task, item); });
  }

 private:
  void convolve(const KernelCall& call, int worker, const ConvTask& task, int64_t bundle) const {
    const TilePlanes inputs{inputs_(call, worker) + input_pitch_, input_pitch_};
    const int64_t tiles = reader_.read(call, bundle, image_.blocks(), patch_(call, worker), inputs);
    for (const Blocks& group : task.groups) {
      const bool is_summed = writer_.is_summed(group.front());
      Lookahead ahead;
      bundles_.for_each_piece(bundle, bundles_.capacity(), [&](const Piece& piece, int64_t) {
        writer_.look_ahead(call, group, is_summed ? halved(piece) : piece, ahead);
      });
      if (&group == &task.groups.back() && bundle + 1 < task.end_item) {
        reader_.look_ahead(call, bundle + 1, image_.blocks(), ahead);
      }
      // The last group's products take the place of the inputs of the point before, which are still in the first cache.
      const TilePlanes products = &group == &task.groups.back()
                                      ? TilePlanes{inputs.values - inputs.pitch, inputs.pitch}
                                      : TilePlanes{products_(call, worker), bundles_.point_pitch(std::ssize(group))};
      multiply(call, inputs, tiles, group, products, ahead);
      write(call, bundle, group, products, patch_(call, worker));
    }
  }

  void multiply(const KernelCall& call, TilePlanes inputs, int64_t tiles, Blocks group, TilePlanes products,
                Lookahead& ahead) const {
    const bool is_summed = writer_.is_summed(group.front());
    ahead.spread_over(is_summed ? std::ranges::count(is_skippable_, false) : tiling_.points);
    Product product{.left = inputs.values,
                    .right = call.in(0) + group.front().index * tiling_.points * filter_pitch_,
                    .right_block_pitch = tiling_.points * filter_pitch_,
                    .out = products.values,
                    .out_block_pitch = bundles_.block_pitch(),
                    .rows = tiles,
                    .columns = column_count(group)};
    for (const bool is_skippable : is_skippable_) {
      if (!is_skippable || !is_summed) {
        product.segments = is_skippable ? skipping_segments_ : segments_;
        product.ahead = ahead.next_share();
        context_.conv.multiply(product);
      }
      product.left += inputs.pitch;
      product.right += filter_pitch_;
      product.out += products.pitch;
    }
  }

  void write(const KernelCall& call, int64_t bundle, Blocks group, TilePlanes products, float* scratch) const {
    const bool is_summed = writer_.is_summed(group.front());
    const TileTransforms::FromPoints transform = is_summed ? transforms_.summed_output : transforms_.output;
    writer_.begin_item(call, bundle, group);
    bundles_.for_each_piece(bundle, tiling_.longest_piece, [&](const Piece& piece, int64_t offset) {
      const Piece tiles{piece.sample, piece.origin, tiling_.whole_tiles(piece.extent)};
      const Extent tiled = (is_summed ? halved(tiles) : tiles).extent;
      const Piece to = is_summed ? halved(piece) : piece;
      for (const ChannelBlock& block : group) {
        const TilePlanes points{products.values + offset, products.pitch};
        offset += bundles_.block_pitch();
        if (writes_in_place_ && tiled == to.extent && block.channels == kBlock) {
          const BlockTarget target = writer_.target(call, block, to.sample, to.origin);
          const Patch patch{target.pixels, tiled, target.row_pitch / target.pixel_pitch, target.pixel_pitch};
          const bool is_plain = target.bias == nullptr && !target.relu;
          is_plain ? transform(points, kBlock, patch)
                   : transforms_.finished_output(points, target.bias, target.relu, patch);
        } else {
          transform(points, block.channels, {scratch, tiled, tiled.columns});
          writer_.write(call, bundle, block, to.sample, to.origin, {1, 1}, {scratch, to.extent, tiled.columns});
        }
      }
    });
  }

  Context& context_;
  Tiling tiling_;
  const TileTransforms& transforms_;
  ImageReader image_;
  Bundles bundles_;
  TileReader reader_;
  ResultWriter writer_;
  bool writes_in_place_;
  int64_t filter_pitch_;
  int64_t input_pitch_;
  Scratch<float> patch_;
  Scratch<float> inputs_;
  Scratch<float> products_;
  std::vector<Segment> segments_;
  std::vector<Segment> skipping_segments_;
  // By point.
  std::vector<bool> is_skippable_;
};

class TiledFilterGradient {
 public:
  TiledFilterGradient(const FusedFilterGradient& op, Request& request)
      : context_(request.device),
        tiling_(op.algorithm, op.window.size),
        sums_(request, op, tiling_.points),
        bundles_(tiling_, sums_.image().shape().batch(), op.incoming.extent, usual_tiles(op.algorithm) + kFurtherTiles),
        image_(sums_.image(), bundles_, transforms_of(op.algorithm, context_.conv), Stencil(op.window, false).origin,
               op.incoming.extent),
        incoming_(sums_.incoming(), bundles_, transforms_of(op.algorithm, context_.conv)) {
    sums_.divide(bundles_.count(), bundles_.capacity() * tiling_.tile.area(), request);
    patch_ = per_worker(request, bundles_.patch_size());
    inputs_ = per_worker(request, tiling_.points * bundles_.point_pitch(sums_.input_group()));
    gradients_ = per_worker(request, tiling_.points * bundles_.point_pitch(sums_.output_group()));
  }

  void run(const KernelCall& call) const {
    sums_.run(call, [&](const FilterSums::Task& task, int64_t item) { add_bundle(call, task, item); });
  }

 private:
  void add_bundle(const KernelCall& call, const FilterSums::Task& task, int64_t bundle) const {
    float* patch = patch_(call, task.worker);
    const TilePlanes inputs{inputs_(call, task.worker), bundles_.point_pitch(std::ssize(task.inputs))};
    const TilePlanes gradients{gradients_(call, task.worker), bundles_.point_pitch(std::ssize(task.outputs))};
    image_.read(call, bundle, task.inputs, patch, inputs);
    const Segment tiles{0, static_cast<int32_t>(incoming_.read(call, bundle, task.outputs, patch, gradients))};

    Lookahead ahead;
    if (bundle + 1 < task.end_item) {
      image_.look_ahead(call, bundle + 1, task.inputs, ahead);
      incoming_.look_ahead(call, bundle + 1, task.outputs, ahead);
    }
    ahead.spread_over(tiling_.points * std::ssize(task.inputs));
    for (int64_t point = 0; point < tiling_.points; ++point) {
      const bool is_skippable = tiling_.is_skippable(point);
      for (int64_t i = 0; i < std::ssize(task.inputs); ++i) {
        // A product of nothing sets the sums to zero.
        const bool is_zero = is_skippable && image_.is_doubled(task.inputs[i]);
        if (is_zero && bundle != task.first_item) continue;
        context_.conv.multiply_transposed({.left = inputs.values + point * inputs.pitch + i * bundles_.block_pitch(),
                                           .segments = {&tiles, is_zero ? size_t{0} : 1},
                                           .right = gradients.values + point * gradients.pitch,
                                           .right_block_pitch = bundles_.block_pitch(),
                                           .out = task.sums + point * task.tap_pitch + i * kBlock * kBlock,
                                           .out_block_pitch = task.block_pitch,
                                           .rows = task.inputs[i].channels,
                                           .columns = column_count(task.outputs),
                                           .accumulate = bundle != task.first_item,
                                           .ahead = ahead.next_share()});
      }
    }
  }

  Context& context_;
  Tiling tiling_;
  FilterSums sums_;
  Bundles bundles_;
  TileReader image_;
  TileReader incoming_;
  Scratch<float> patch_;
  Scratch<float> inputs_;
  Scratch<float> gradients_;
};

}  // namespace

Launch tiled_conv(const FusedConv& op, Request& request) { return planned<TiledConv>(op, request); }

Launch tiled_filter_gradient(const FusedFilterGradient& op, Request& request) {
  return planned<TiledFilterGradient>(op, request);
}

}  // namespace delta::cpu
