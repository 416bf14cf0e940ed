// Plans the kernels that follow a map along each axis.
#include "delta/backends/cuda/planning.h"

namespace delta::cuda {
namespace {

using namespace ops;

// The maps of both axes, on the device.
class DeviceMaps {
 public:
  DeviceMaps(Stream& stream, const std::function<AxisMap(Axis)>& map_along) {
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
  return {stream, [&](Axis axis) { return sliding_map(window, axis, image.extent(), positions.extent(), back); }};
}

// A second input is a depthwise filter.
Launch weighing_kernel(Request& request, const DeviceMaps& maps) {
  return [maps, &stream = request.device](const KernelCall& call) {
    const Shape& to = call.outputs[0].shape();
    const TensorView filter = call.inputs.size() > 1 ? call.inputs[1] : TensorView{};
    launch_widest<WeighTaps>(stream, to.channels(), to.elements(), maps.lists(), box_of(call.inputs[0].shape()),
                             box_of(to), input(call), floats(filter), narrow(filter.shape()[1]), output(call));
  };
}

Launch sliding_kernel(Request& request, const Sliding& window, bool back) {
  const Shape& in = request.inputs[0].shape;
  const Shape& out = request.outputs[0].shape;
  return weighing_kernel(request, sliding_maps(request.device, window, back ? out : in, back ? in : out, back));
}

Launch remap_kernel(const Remap& op, Request& request) {
  return weighing_kernel(request, {request.device, [&](Axis axis) { return op.map(axis); }});
}
Launch depthwise_kernel(const Depthwise& op, Request& request) {
  return sliding_kernel(request, op.window, op.transposed);
}
Launch up_sample_kernel(const UpSample& op, Request& request) {
  return sliding_kernel(request, {op.factor, op.factor}, true);
}
Launch up_sample_gradient_kernel(const UpSampleGradient& op, Request& request) {
  return sliding_kernel(request, {op.factor, op.factor}, false);
}

Launch depthwise_filter_kernel(const DepthwiseFilterGradient& op, Request& request) {
  const Shape image = request.inputs[0].shape;
  const Shape incoming = request.inputs[1].shape;
  const RowSums sums = RowSums::for_terms(request, incoming.pixels(), request.outputs[0].shape.elements());
  const Shape partials = Shape::image(sums.rows(), op.window.size, image.channels());
  return [=, &stream = request.device](const KernelCall& call) {
    const auto offset = [](Extent extent) {
      return Offset{static_cast<int32_t>(extent.rows), static_cast<int32_t>(extent.columns)};
    };
    launch_widest<SumTaps>(stream, image.channels(), partials.elements(), box_of(image), box_of(incoming),
                           box_of(partials), offset(op.window.stride), offset(op.window.dilation),
                           offset(op.window.before), input(call), input(call, 1), sums.partials(call));
    sums.add_up(stream, call, output(call));
  };
}

Launch pool_kernel(const MaxPool& op, Request& request) {
  const Shape image = request.inputs[0].shape;
  const Shape pooled = request.outputs[0].shape;
  const DeviceMaps maps = sliding_maps(request.device, op.window, image, pooled, false);
  return [=, &stream = request.device](const KernelCall& call) {
    launch_widest<PoolMaxima>(stream, image.channels(), pooled.elements(), maps.lists(), box_of(image), box_of(pooled),
                              input(call), output(call));
  };
}

Launch pool_gradient_kernel(const MaxPoolGradient& op, Request& request) {
  const Shape image = request.inputs[1].shape;
  const Shape pooled = request.inputs[0].shape;
  const DeviceMaps windows = sliding_maps(request.device, op.window, image, pooled, false);
  const DeviceMaps covering = sliding_maps(request.device, op.window, image, pooled, true);
  return [=, &stream = request.device](const KernelCall& call) {
    launch_widest<PoolGradient>(stream, image.channels(), image.elements(), windows.lists(), covering.lists(),
                                box_of(image), box_of(pooled), input(call, 1), input(call), output(call));
  };
}

}  // namespace

void add_window_kernels(Kernels& table) {
  table.add(remap_kernel, depthwise_kernel, depthwise_filter_kernel, up_sample_kernel, up_sample_gradient_kernel);
  table.add(pool_kernel, pool_gradient_kernel);
}

}  // namespace delta::cuda
