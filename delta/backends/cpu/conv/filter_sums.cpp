#include "delta/backends/cpu/conv/filter_sums.h"

namespace delta::cpu {
namespace {

// Larger groups read and transform the images fewer times, but their sums leave the second cache.
constexpr int64_t kMostSummedBlocks = 4;
// So that unpacking a share's sums and adding them is cheap beside making them.
constexpr int64_t kLeastPixelsPerShare = 4096;
constexpr int64_t kLeastFourierPixelsPerShare = 16384;
// Shares are up to four times smaller where the blocks would otherwise be too few to give a large machine work.
constexpr int64_t kFewestTasks = 64;
constexpr int64_t kMostShrinking = 4;
constexpr int64_t kBlockPair = kBlock * kBlock;

Blocks group_of(Blocks blocks, int64_t size, int64_t index) {
  return blocks.subspan(index * size, std::min(size, std::ssize(blocks) - index * size));
}

}  // namespace

FilterSums::FilterSums(Request& request, const FusedFilterGradient& op, int64_t taps)
    : context_(request.device),
      image_(request, op.image, 0,
             is_pointwise(op.window, op.image, request.inputs, 0) &&
                 is_pointwise(op.window, op.incoming, request.inputs, op.image.input_count())),
      incoming_(request, op.incoming, op.image.input_count(), image_.is_one_row()),
      filter_(request.outputs[0].shape),
      algorithm_(op.algorithm),
      taps_(taps),
      input_group_(even_size(std::ssize(image_.blocks()), kMostSummedBlocks)),
      output_group_(even_size(std::ssize(incoming_.blocks()), kMostSummedBlocks)) {}

int64_t FilterSums::group_count() const {
  return ceil_div(std::ssize(image_.blocks()), input_group_) * ceil_div(std::ssize(incoming_.blocks()), output_group_);
}

void FilterSums::divide(int64_t items, int64_t item_pixels, Request& request) {
  const int64_t for_balance = ceil_div(items, ceil_div(kAmpleTasks, group_count()));
  const int64_t usual = algorithm_ == Algorithm::fourier ? kLeastFourierPixelsPerShare : kLeastPixelsPerShare;
  const int64_t pairs = std::ssize(image_.blocks()) * std::ssize(incoming_.blocks());
  const int64_t least_pixels = std::clamp(items * item_pixels * pairs / kFewestTasks, usual / kMostShrinking, usual);
  shares_ = divide_evenly(items, std::max(for_balance, least_pixels / item_pixels));
  // Unlike the shares, the groups have no effect on the result, so they may follow the number of threads.
  while (shares_.tasks() * group_count() < context_.threads && input_group_ * output_group_ > 1) {
    int64_t& larger = input_group_ >= output_group_ ? input_group_ : output_group_;
    larger = ceil_div(larger, 2);
  }
  sums_ = per_worker(request, output_group_ * taps_ * (input_group_ * kBlockPair + kBlock));
  if (shares_.tasks() > 1) partials_ = request.reserve(filter_.elements(), shares_.tasks());
}

FilterSums::Task FilterSums::task_at(const KernelCall& call, int64_t index, int worker) const {
  const int64_t output_groups = ceil_div(std::ssize(incoming_.blocks()), output_group_);
  const int64_t share = index / group_count();
  const int64_t group = index % group_count();
  // The extra line keeps the taps out of each other's cache sets.
  const int64_t tap_pitch = input_group_ * kBlockPair + kBlock;
  return {group_of(image_.blocks(), input_group_, group / output_groups),
          group_of(incoming_.blocks(), output_group_, group % output_groups),
          shares_.first(share),
          shares_.end(share),
          worker,
          sums_(call, worker),
          tap_pitch,
          taps_ * tap_pitch};
}

void FilterSums::unpack(const Task& task, float* filter) const {
  alignas(kAlignment) std::array<float, kFourierSide * kFourierSide * kBlock> transformed;
  for (int64_t o = 0; o < std::ssize(task.outputs); ++o) {
    for (int64_t i = 0; i < std::ssize(task.inputs); ++i) {
      for (int64_t channel = 0; channel < task.inputs[i].channels; ++channel) {
        TilePlanes taps{task.sums + o * task.block_pitch + i * kBlockPair + channel * kBlock, task.tap_pitch};
        if (algorithm_ != Algorithm::direct) {
          transforms_of(algorithm_, context_.conv)
              .filter_gradient(taps, kBlock, {transformed.data(), {filter_[0], filter_[1]}, filter_[1]});
          taps = {transformed.data(), kBlock};
        }
        float* to = filter + (task.inputs[i].in_whole + channel) * filter_[3] + task.outputs[o].in_whole;
        context_.arrays.move_pixels(taps.values, taps.pitch, to, filter_[2] * filter_[3], task.outputs[o].channels,
                                    false, filter_[0] * filter_[1]);
      }
    }
  }
}

void FilterSums::add_shares(const KernelCall& call) const {
  context_.for_ranges({filter_.elements(), 1024}, [&](int64_t first, int64_t count) {
    const float* total = partials_(call, 0) + first;
    for (int64_t share = 1; share < shares_.tasks(); ++share) {
      context_.add(total, partials_(call, share) + first, call.out() + first, count);
      total = call.out() + first;
    }
  });
}

}  // namespace delta::cpu
