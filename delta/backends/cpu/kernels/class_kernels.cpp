// Kernels across a pixel's classes: softmax, cross-entropy and label look-up. There are usually too few classes to
// fill a vector, so strips of pixels are turned into one plane per class, and vectorised over pixels.
#include <numeric>

#include "delta/backends/cpu/kernels/channel_sums.h"
#include "delta/graph/ops/activation.h"
#include "delta/graph/ops/labels.h"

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

class Strips {
 public:
  explicit Strips(Request& request)
      : context_(request.device),
        shape_(request.inputs[0].shape),
        division_(divide_by_size(ceil_div(shape_.pixels(), kStripPixels), kPasses * kStripPixels * shape_.channels())),
        planes_(per_worker(request, kStripPixels * (2 * shape_.channels() + kSparePlanes))) {}

  int64_t tasks() const { return division_.tasks(); }

  // Calls `body(strip)` for each of the task's strips, with the first input in its planes.
  template <class Body>
  void in_task(const KernelCall& call, int64_t task, int worker, const Body& body) const {
    float* planes = planes_(call, worker);
    for (int64_t index = division_.first(task); index < division_.end(task); ++index) {
      const int64_t first = index * kStripPixels;
      const Strip strip{context_.arrays, first, std::min(kStripPixels, shape_.pixels() - first), shape_.channels(),
                        planes};
      strip.load(call.in(0), planes);
      body(strip);
    }
  }

 private:
  Context& context_;
  Shape shape_;
  Division division_;
  Scratch<float> planes_;
};

// `body(call, strip)` turns the planes of the first input into those of the output.
template <class Body>
Launch map_strips(Request& request, Body body) {
  const Strips strips(request);
  return [=, &context = request.device](const KernelCall& call) {
    context.parallel(strips.tasks(), [&](int64_t task, int worker) {
      strips.in_task(call, task, worker, [&](const Strip& strip) {
        body(call, strip);
        strip.store(call.out());
      });
    });
  };
}

Launch softmax_kernel(const Softmax&, Request& request) {
  return map_strips(request, [](const KernelCall&, const Strip& strip) {
    strip.simd.softmax(strip.planes, strip.classes, strip.spare(), strip.pixels);
  });
}

Launch softmax_gradient_kernel(const SoftmaxGradient&, Request& request) {
  return map_strips(request, [](const KernelCall& call, const Strip& strip) {
    strip.load(call.in(1), strip.spare());
    strip.simd.softmax_gradient(strip.planes, strip.spare(), strip.classes, strip.pixels);
  });
}

Launch cross_entropy_kernel(const CrossEntropy&, Request& request) {
  const Strips strips(request);
  const ChannelSums sums(request, 1, strips.tasks());
  return [=, &context = request.device](const KernelCall& call) {
    context.parallel(strips.tasks(), [&](int64_t task, int worker) {
      double loss = 0;
      double count = 0;
      strips.in_task(call, task, worker, [&](const Strip& strip) {
        float* losses = strip.spare(2);
        count += static_cast<double>(strip.load_labels(call.integers(1), strip.spare(1)));
        context.arrays.cross_entropy(strip.planes, strip.classes, strip.spare(1), call.in(2), losses, strip.spare(),
                                     strip.pixels);
        // Unlike accumulate(), this adds several at once.
        loss += std::reduce(losses, losses + strip.pixels);
      });
      *sums.begin_task(call, task) = {loss, count};
    });
    const ChannelSums::Pair total = sums.totals(call)[0];
    const double divisor = std::max(total.second, 1.0);
    *call.out(0) = static_cast<float>(total.first / divisor);
    *call.out(1) = static_cast<float>(divisor);
  };
}

Launch cross_entropy_gradient_kernel(const CrossEntropyGradient&, Request& request) {
  return map_strips(request, [](const KernelCall& call, const Strip& strip) {
    strip.load_labels(call.integers(1), strip.spare(1));
    strip.simd.cross_entropy_gradient(strip.planes, strip.classes, strip.spare(1), call.in(2), strip.spare(),
                                      strip.pixels);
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
