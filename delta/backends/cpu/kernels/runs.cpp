#include "delta/backends/cpu/kernels/runs.h"

#include <numeric>

namespace delta::cpu {
namespace {

// Long enough to hide a call, and short enough that several operands stay in the first cache.
constexpr int64_t kLeastRun = 512;
constexpr int64_t kMostAlignedRun = 2048;
// Enough to hide the writing out of patterns and the folding of sums.
constexpr int64_t kLeastTaskSize = 16384;
// Up to so many terms add up well in single precision.
constexpr int64_t kMostRunsInTask = 256;

}  // namespace

std::optional<Pattern> pattern_of(const Shape& small, const Shape& whole) {
  if (small.elements() == whole.elements()) return Pattern{};
  if (small.pixels() == 1) return Pattern{small.channels()};
  if (small.rank() == 4 && small.extent().area() == 1) return Pattern{small.channels(), true};
  return std::nullopt;
}

Runs::Runs(const Shape& shape, const Request& request) : channels_(shape.channels()) {
  for (const Types* types : {&request.inputs, &request.outputs}) {
    for (const TensorType& type : *types) {
      if (pattern_of(type.shape, shape).value().differs_by_sample) segments_ = shape.batch();
    }
  }
  segment_size_ = shape.elements() / segments_;
  const int64_t aligned = std::lcm(channels_, kBlock);
  length_ = std::min(segment_size_, round_up(kLeastRun, aligned <= kMostAlignedRun ? aligned : channels_));
  const int64_t runs = ceil_div(segment_size_, length_);
  const int64_t wanted = std::max(segments_ * runs / kAmpleTasks, ceil_div(kLeastTaskSize, length_));
  partition_ = divide_evenly(runs, std::min(wanted, kMostRunsInTask));
}

const float* Runs::expand(const float* tensor, Pattern pattern, int64_t task, float* spare) const {
  const float* values = tensor + (pattern.differs_by_sample ? task / partition_.tasks() * pattern.period : 0);
  if (pattern.period == length_) return values;
  std::copy_n(values, pattern.period, spare);
  for (int64_t done = pattern.period; done < length_; done *= 2) {
    std::copy_n(spare, std::min(done, length_ - done), spare + done);
  }
  return spare;
}

RunSums::RunSums(const Runs& runs, const Shape& result, Request& request)
    : context_(request.device),
      channels_(runs.channels()),
      length_(runs.length()),
      tasks_each_(runs.tasks() / result.pixels()),
      over_channels_(result.channels() == 1),
      lanes_(per_worker(request, 2 * length_)) {
  for (int64_t sample = 0; sample < result.pixels(); ++sample) {
    samples_.emplace_back(request, channels_, tasks_each_);
  }
}

float* RunSums::begin_task(const KernelCall& call, int worker) const {
  std::fill_n(lanes_(call, worker), 2 * length_, 0.0F);
  return lanes_(call, worker);
}

void RunSums::end_task(const KernelCall& call, int64_t task, int worker) const {
  float* first = lanes_(call, worker);
  float* second = first + length_;
  for (int64_t pixels = length_ / channels_; pixels > 1; pixels -= pixels / 2) {
    const int64_t half = pixels / 2 * channels_;
    for (float* sums : {first, second}) {
      context_.add(sums, sums + pixels * channels_ - half, sums, half);
    }
  }
  ChannelSums::Pair* own = samples_[task / tasks_each_].begin_task(call, task % tasks_each_);
  for (int64_t channel = 0; channel < channels_; ++channel) own[channel] = {first[channel], second[channel]};
}

void RunSums::write(const KernelCall& call, float* first, float* second) const {
  context_.for_each(divide_by_size(std::ssize(samples_), 4 * tasks_each_ * channels_), [&](int64_t sample, int) {
    const std::span<const ChannelSums::Pair> totals = samples_[sample].totals(call);
    double all = 0;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      all += totals[channel].first;
      if (!over_channels_) first[sample * channels_ + channel] = static_cast<float>(totals[channel].first);
      if (second != nullptr) second[sample * channels_ + channel] = static_cast<float>(totals[channel].second);
    }
    if (over_channels_) first[sample] = static_cast<float>(all);
  });
}

}  // namespace delta::cpu
