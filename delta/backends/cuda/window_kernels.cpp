// Plans the kernels that follow a map along each axis.
#include "delta/backends/cuda/planning.h"
#include "delta/graph/ops/all.h"

namespace delta::cuda {
namespace {

using namespace ops;

// The maps of both axes, on the device.
class DeviceMaps {
 public:
  // `map_along(axis)` gives an AxisMap.
  template <class Make>
  DeviceMaps(Stream& stream, const Make& map_along) {
    std::vector<Index> starts;
    std::vector<Tap> taps;
    for (const Axis axis : kAxes) {
      first_column_ = starts.size();
      for (const std::vector<AxisTap>& own : map_along(axis)) {
        starts.push_back(narrow(std::ssize(taps)));
        for (const AxisTap& tap : own)
          taps.push_back({narrow(tap.source), narrow(tap.tap), static_cast<float>(tap.weight)});
      }
    }
    starts.push_back(narrow(std::ssize(taps)));
    starts_ = stream.copy_of(starts);
    taps_ = stream.copy_of(taps);
  }

  TapLists lists() const {
    const auto* starts = reinterpret_cast<const Index*>(starts_.get());
    const auto* taps = reinterpret_cast<const Tap*>(taps_.get());
    return {{starts, taps}, {starts + first_column_, taps}};
  }

 private:
  size_t first_column_ = 0;
  Buffer starts_;
  Buffer taps_;
};

// From `image` to the window's `positions`, or back.
DeviceMaps sliding_maps(Stream& stream, const Sliding& window, const Shape& image, const Shape& positions, bool back) {
  return {stream, [&](Axis axis) {
            const AxisMap map = sliding_map(window, axis, image.extent()[axis], positions.extent()[axis]);
            return back ? transpose(map, image.extent()[axis]) : map;
          }};
}

// A second input is a depthwise filter.
Kernel weighing_kernel(const Request& request, const DeviceMaps& maps) {
  return {[maps, &stream = request.stream](const KernelCall& call) {
    const Shape& to = call.outputs[0].shape();
    const TensorView filter = call.inputs.size() > 1 ? call.inputs[1] : TensorView{};
    launch_widest<WeighTaps>(stream, to.channels(), to.elements(), maps.lists(), box_of(call.inputs[0].shape()),
                             box_of(to), floats(call.inputs[0]), floats(filter), narrow(filter.shape()[1]),
                             floats(call.outputs[0]));
  }};
}

Kernel sliding_kernel(const Request& request, const Sliding& window, bool back) {
  const Shape& in = request.inputs[0].shape;
  const Shape& out = request.outputs[0].shape;
  return weighing_kernel(request, sliding_maps(request.stream, window, back ? out : in, back ? in : out, back));
}

Kernel remap_kernel(const Remap& op, const Request& request) {
  return weighing_kernel(request, {request.stream, [&](Axis axis) { return op.map(axis); }});
}
Kernel depthwise_kernel(const Depthwise& op, const Request& request) {
  return sliding_kernel(request, op.window, op.transposed);
}
Kernel up_sample_kernel(const UpSample& op, const Request& request) {
  return sliding_kernel(request, {op.factor, op.factor}, true);
}
Kernel up_sample_gradient_kernel(const UpSampleGradient& op, const Request& request) {
  return sliding_kernel(request, {op.factor, op.factor}, false);
}

Kernel depthwise_filter_kernel(const DepthwiseFilterGradient& op, const Request& request) {
  const Shape image = request.inputs[0].shape;
  const Shape incoming = request.inputs[1].shape;
  const RowSums sums = RowSums::for_terms(incoming.pixels(), request.outputs[0].shape.elements());
  const Shape partials = Shape::image(sums.rows(), op.window.size, image.channels());
  return {[=, &stream = request.stream](const KernelCall& call) {
            const auto offset = [](Extent extent) {
              return Offset{static_cast<int32_t>(extent.rows), static_cast<int32_t>(extent.columns)};
            };
            launch_widest<SumTaps>(stream, image.channels(), partials.elements(), box_of(image), box_of(incoming),
                                   box_of(partials), offset(op.window.stride), offset(op.window.dilation),
                                   offset(op.window.before), floats(call.inputs[0]), floats(call.inputs[1]),
                                   sums.partials(call));
            sums.add_up(stream, call, floats(call.outputs[0]));
          },
          sums.workspace_bytes()};
}

Kernel pool_kernel(const MaxPool& op, const Request& request) {
  const Shape image = request.inputs[0].shape;
  const Shape pooled = request.outputs[0].shape;
  const DeviceMaps maps = sliding_maps(request.stream, op.window, image, pooled, false);
  return {[=, &stream = request.stream](const KernelCall& call) {
    launch_widest<PoolMaxima>(stream, image.channels(), pooled.elements(), maps.lists(), box_of(image), box_of(pooled),
                              floats(call.inputs[0]), floats(call.outputs[0]));
  }};
}

Kernel pool_gradient_kernel(const MaxPoolGradient& op, const Request& request) {
  const Shape image = request.inputs[1].shape;
  const Shape pooled = request.inputs[0].shape;
  const DeviceMaps windows = sliding_maps(request.stream, op.window, image, pooled, false);
  const DeviceMaps covering = sliding_maps(request.stream, op.window, image, pooled, true);
  return {[=, &stream = request.stream](const KernelCall& call) {
    launch_widest<PoolGradient>(stream, image.channels(), image.elements(), windows.lists(), covering.lists(),
                                box_of(image), box_of(pooled), floats(call.inputs[1]), floats(call.inputs[0]),
                                floats(call.outputs[0]));
  }};
}

}  // namespace

void add_window_kernels(Planners& table) {
  table.add(remap_kernel, depthwise_kernel, depthwise_filter_kernel, up_sample_kernel, up_sample_gradient_kernel);
  table.add(pool_kernel, pool_gradient_kernel);
}

}  // namespace delta::cuda
