// Plans the kernels that do not care where in the image a pixel is: copies, classes, random numbers and updates.
#include <numeric>

#include "delta/backends/cuda/operations.h"
#include "delta/backends/cuda/planning.h"
#include "delta/graph/ops/all.h"

namespace delta::cuda {
namespace {

using namespace ops;

// `body_for(call)` gives the body of a kernel of so many threads.
template <class Make>
Kernel single_launch(const Request& request, int64_t threads, Make body_for) {
  return {[=, &stream = request.stream](const KernelCall& call) { stream.launch(body_for(call), threads); }};
}

const int32_t* integers(const TensorView& view) { return static_cast<const int32_t*>(view.data); }
Index channels(const TensorView& view) { return narrow(view.shape().channels()); }
Logits logits(const TensorView& view) { return {floats(view), channels(view)}; }

Kernel constant_kernel(const Constant& op, const Request& request) {
  const Buffer values = request.stream.allocate(op.type.bytes());
  request.stream.upload(values.get(), Tensor(op.type, op.values).view().data, op.type.bytes());
  return {[values, &stream = request.stream](const KernelCall& call) {
    stream.copy(call.outputs[0].data, values.get(), call.outputs[0].type.bytes());
  }};
}

Kernel reshape_kernel(const Reshape&, const Request& request) {
  return {[&stream = request.stream](const KernelCall& call) {
    if (call.out() != call.in(0)) stream.copy(call.out(), call.in(0), call.inputs[0].type.bytes());
  }};
}

ChannelRange all_channels(const TensorView& view) { return {floats(view), channels(view), 0, channels(view)}; }

void copy_channels(Stream& stream, int64_t pixels, const ChannelRange& from, const ChannelRange& to) {
  const auto common = [](const ChannelRange& range) {
    return std::gcd(std::gcd(range.pixel_pitch, range.first), range.count);
  };
  launch_widest<CopyChannels>(stream, std::gcd(common(from), common(to)), pixels * to.count, from, to);
}

template <class Op>
Kernel parts_kernel(const Op&, const Request& request) {
  return {[&stream = request.stream](const KernelCall& call) {
    constexpr bool kJoins = std::is_same_v<Op, Concatenate>;
    ChannelRange in_whole = all_channels(kJoins ? call.outputs[0] : call.inputs[0]);
    for (const TensorView& view : kJoins ? call.inputs : call.outputs) {
      const ChannelRange part = all_channels(view);
      in_whole.count = part.count;
      copy_channels(stream, view.shape().pixels(), kJoins ? part : in_whole, kJoins ? in_whole : part);
      in_whole.first += part.count;
    }
  }};
}

Kernel fit_kernel(const FitChannels&, const Request& request) {
  return {[&stream = request.stream](const KernelCall& call) {
    copy_channels(stream, call.inputs[0].shape().pixels(), all_channels(call.inputs[0]), all_channels(call.outputs[0]));
  }};
}

Kernel repack_kernel(const Repack& op, const Request& request) {
  const Box plain = box_of((op.unpacks ? request.outputs : request.inputs)[0].shape);
  const Box packed = box_of((op.unpacks ? request.inputs : request.outputs)[0].shape);
  return single_launch(request, op.type.shape.elements(), [=](const KernelCall& call) {
    return RepackFilter{op.unpacks,      packed.rows * packed.columns, plain.columns,          plain.channels,
                        packed.channels, floats(call.inputs[0]),       floats(call.outputs[0])};
  });
}

Kernel softmax_kernel(const Softmax&, const Request& request) {
  return single_launch(request, request.inputs[0].shape.pixels(), [](const KernelCall& call) {
    return SoftmaxPixels{logits(call.inputs[0]), floats(call.outputs[0])};
  });
}

Kernel softmax_gradient_kernel(const SoftmaxGradient&, const Request& request) {
  return single_launch(request, request.inputs[0].shape.pixels(), [](const KernelCall& call) {
    return SoftmaxGradientPixels{floats(call.inputs[0]), floats(call.inputs[1]), channels(call.inputs[0]),
                                 floats(call.outputs[0])};
  });
}

Kernel cross_entropy_kernel(const CrossEntropy&, const Request& request) {
  const RowSums sums(request.inputs[0].shape.pixels(), 2);
  return {
      [sums, &stream = request.stream](const KernelCall& call) {
        stream.launch(CrossEntropyPixels{logits(call.inputs[0]), integers(call.inputs[1]), floats(call.inputs[2]),
                                         sums.partials(call)},
                      sums.rows());
        sums.add_up(stream, call, sums.spare_row(call, 0));
        stream.launch(FinishCrossEntropy{sums.spare_row(call, 0), floats(call.outputs[0]), floats(call.outputs[1])}, 1);
      },
      sums.workspace_bytes()};
}

Kernel cross_entropy_gradient_kernel(const CrossEntropyGradient&, const Request& request) {
  return single_launch(request, request.inputs[0].shape.pixels(), [](const KernelCall& call) {
    return CrossEntropyGradientPixels{logits(call.inputs[0]), integers(call.inputs[1]), floats(call.inputs[2]),
                                      floats(call.outputs[0])};
  });
}

Kernel look_up_kernel(const LookUp&, const Request& request) {
  return single_launch(request, request.outputs[0].shape.elements(), [](const KernelCall& call) {
    return LookUpRows{integers(call.inputs[0]), floats(call.inputs[1]), channels(call.inputs[1]),
                      floats(call.outputs[0])};
  });
}

Draws draws(const KernelCall& call, const std::string& purpose) {
  const Shape& shape = call.outputs[0].shape();
  return {integers(call.inputs.back()), hash_text(purpose), narrow(shape.elements() / shape.batch())};
}

Kernel dropout_kernel(const Dropout& op, const Request& request) {
  return single_launch(request, request.outputs[0].shape.elements(), [op](const KernelCall& call) {
    return DropElements{draws(call, op.purpose), op.threshold(), static_cast<float>(1 / (1 - op.rate)),
                        floats(call.inputs[0]), floats(call.outputs[0])};
  });
}

Kernel noise_kernel(const Noise& op, const Request& request) {
  return single_launch(request, op.type.shape.elements(), [op](const KernelCall& call) {
    return DrawNoise{draws(call, op.purpose), floats(call.outputs[0])};
  });
}

Gate gate(bool gated, const KernelCall& call) { return {gated ? call.in(call.inputs.size() - 1) : nullptr}; }

Kernel assign_kernel(const Assign& op, const Request& request) {
  return single_launch(request, request.inputs[0].shape.elements(), [op](const KernelCall& call) {
    return AssignElements{gate(op.gated, call), call.in(0), call.in(1)};
  });
}

Kernel sgd_kernel(const SgdUpdate& op, const Request& request) {
  return single_launch(request, request.inputs[0].shape.elements(), [op](const KernelCall& call) {
    return SgdElements{gate(op.gated, call),
                       static_cast<float>(op.momentum),
                       op.nesterov,
                       call.in(0),
                       call.in(1),
                       call.in(2),
                       call.in(3)};
  });
}

Kernel adam_kernel(const AdamUpdate& op, const Request& request) {
  return single_launch(request, request.inputs[0].shape.elements(), [op](const KernelCall& call) {
    const auto decay = [](double beta) {
      return AdamElements::Decay{static_cast<float>(1 - beta), static_cast<float>(std::log(beta))};
    };
    return AdamElements{gate(op.gated, call),
                        decay(op.beta1),
                        decay(op.beta2),
                        static_cast<float>(op.epsilon),
                        static_cast<float>(op.weight_decay),
                        call.in(0),
                        call.in(1),
                        call.in(2),
                        call.in(3),
                        call.in(4),
                        call.in(5)};
  });
}

}  // namespace

void add_pixel_kernels(Planners& table) {
  table.add(constant_kernel, reshape_kernel, &parts_kernel<Concatenate>, &parts_kernel<Split>, fit_kernel,
            repack_kernel);
  table.add(softmax_kernel, softmax_gradient_kernel, cross_entropy_kernel, cross_entropy_gradient_kernel,
            look_up_kernel);
  table.add(dropout_kernel, noise_kernel, assign_kernel, sgd_kernel, adam_kernel);
}

}  // namespace delta::cuda
