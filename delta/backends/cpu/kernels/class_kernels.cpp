// Kernels across a pixel's classes: softmax, cross-entropy and label look-up. There are usually too few classes to
// fill a vector, so strips of pixels are turned into one plane per class, and vectorised over pixels.
#include <cstdlib>
#include <numeric>

#include "delta/backends/cpu/kernels/channel_sums.h"
#include "delta/graph/ops/classes.h"
#include "delta/graph/ops/pointwise.h"

namespace delta::cpu {
namespace {

using namespace ops;

// With up to a dozen classes, two sets of planes stay in the first cache.
constexpr int64_t kStripPixels = 256;

// About so often a kernel goes through its planes.
constexpr int64_t kPasses = 4;
// Labels, losses and one for the routines' own use.
constexpr int64_t kSparePlanes = 3;

struct Strip {
  const ArrayRoutines& simd;
  int64_t first;
  int64_t pixels;
  int64_t classes;
  float* planes;

  // There is room for another set of planes, and for kSparePlanes at least.
  float* spare(int64_t plane = 0) const { return planes + (classes + plane) * kStripPixels; }
  void load(const float* tensor, float* to) const { simd.to_planes(tensor + first * classes, classes, to, pixels); }
  void store(float* tensor) const { simd.from_planes(planes, classes, tensor + first * classes, pixels); }

  // Gives the number of pixels that have one.
  int64_t load_labels(const int32_t* labels, float* to) const {
    const int32_t* from = labels + first;
    int32_t largest = 0;
    int64_t labelled = 0;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      to[pixel] = static_cast<float>(from[pixel]);
      largest = std::max(largest, from[pixel]);
      labelled += from[pixel] >= 0 ? 1 : 0;
    }
    DELTA_ASSERT(largest < classes);
    return labelled;
  }
};

Partition strips_of(const Shape& shape) {
  return divide_by_size(ceil_div(shape.pixels(), kStripPixels), kPasses * kStripPixels * shape.channels());
}

// Calls `body(call, strip)` for each strip, with the first input in its planes. A task's strips come in order.
template <class Body>
Launch for_each_strip(Request& request, Body body) {
  const Shape shape = request.inputs[0].shape;
  const Scratch planes = per_worker(request, kStripPixels * (2 * shape.channels() + kSparePlanes));
  return [=, &context = request.device](const KernelCall& call) {
    context.for_each(strips_of(shape), [&](int64_t index, int worker) {
      const int64_t first = index * kStripPixels;
      const Strip strip{context.arrays, first, std::min(kStripPixels, shape.pixels() - first), shape.channels(),
                        planes(call, worker)};
      strip.load(call.in(0), strip.planes);
      body(call, strip);
    });
  };
}

Launch softmax_kernel(const Softmax&, Request& request) {
  return for_each_strip(request, [](const KernelCall& call, const Strip& strip) {
    strip.simd.softmax(strip.planes, strip.classes, strip.spare(), strip.pixels);
    strip.store(call.out());
  });
}

Launch softmax_gradient_kernel(const SoftmaxGradient&, Request& request) {
  return for_each_strip(request, [](const KernelCall& call, const Strip& strip) {
    strip.load(call.in(1), strip.spare());
    strip.simd.softmax_gradient(strip.planes, strip.spare(), strip.classes, strip.pixels);
    strip.store(call.out());
  });
}

Launch cross_entropy_kernel(const CrossEntropy&, Request& request) {
  const Partition strips = strips_of(request.inputs[0].shape);
  const ChannelSums sums(request, 1, strips.tasks());
  const Launch add_losses = for_each_strip(request, [=](const KernelCall& call, const Strip& strip) {
    const auto [task, place] = std::div(strip.first / kStripPixels, strips.per_task);
    ChannelSums::Pair& own = *(place == 0 ? sums.begin_task(call, task) : sums.of_task(call, task));
    float* losses = strip.spare(2);
    own.second += static_cast<double>(strip.load_labels(call.integers(1), strip.spare(1)));
    strip.simd.cross_entropy(strip.planes, strip.classes, strip.spare(1), call.in(2), losses, strip.spare(),
                             strip.pixels);
    // Unlike accumulate(), this adds several at once.
    own.first += std::reduce(losses, losses + strip.pixels);
  });
  return [=](const KernelCall& call) {
    add_losses(call);
    const ChannelSums::Pair total = sums.totals(call)[0];
    const double divisor = std::max(total.second, 1.0);
    *call.out(0) = static_cast<float>(total.first / divisor);
    *call.out(1) = static_cast<float>(divisor);
  };
}

Launch cross_entropy_gradient_kernel(const CrossEntropyGradient&, Request& request) {
  return for_each_strip(request, [](const KernelCall& call, const Strip& strip) {
    strip.load_labels(call.integers(1), strip.spare(1));
    strip.simd.cross_entropy_gradient(strip.planes, strip.classes, strip.spare(1), call.in(2), strip.spare(),
                                      strip.pixels);
    strip.store(call.out());
  });
}

void run_look_up(const LookUp&, Context& context, const KernelCall& call) {
  const Shape table = call.inputs[1].shape();
  const int64_t channels = table.channels();
  context.for_each(divide_by_size(call.outputs[0].shape().pixels(), channels), [&](int64_t pixel, int) {
    const int64_t label = call.integers(0)[pixel];
    DELTA_ASSERT(label < table[0]);
    float* out = call.out() + pixel * channels;
    for (int64_t i = 0; i < channels; ++i) out[i] = label < 0 ? 0 : call.in(1)[label * channels + i];
  });
}

}  // namespace

void add_class_kernels(Kernels& table) {
  table.add(softmax_kernel, softmax_gradient_kernel, cross_entropy_kernel, cross_entropy_gradient_kernel, run_look_up);
}

}  // namespace delta::cpu
