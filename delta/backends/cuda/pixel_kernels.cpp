// Launches the kernels that do not care where in the image a pixel is: copies, classes, random numbers and updates.
#include <numeric>

#include "delta/backends/cuda/planning.h"

namespace delta::cuda {
namespace {

using namespace ops;

Index channels(const TensorView& view) { return narrow(view.shape().channels()); }
Logits logits(const KernelCall& call) { return {input(call), channels(call.inputs[0])}; }

Launch constant_kernel(const Constant& op, Request& request) {
  const Buffer values = request.device.allocate(op.type.bytes());
  request.device.upload(values.get(), Tensor(op.type, op.values).view().data, op.type.bytes());
  return [values, &stream = request.device](const KernelCall& call) {
    stream.copy(call.outputs[0].data, values.get(), call.outputs[0].type.bytes());
  };
}

void run_reshape(const Reshape&, Stream& stream, const KernelCall& call) {
  if (call.out() != call.in(0)) stream.copy(call.out(), call.in(0), call.inputs[0].type.bytes());
}

ChannelRange all_channels(const TensorView& view) { return {floats(view), channels(view), 0, channels(view)}; }

void copy_channels(Stream& stream, int64_t pixels, const ChannelRange& from, const ChannelRange& to) {
  const auto common = [](const ChannelRange& range) {
    return std::gcd(std::gcd(range.pixel_pitch, range.first), range.count);
  };
  launch_widest<CopyChannels>(stream, std::gcd(common(from), common(to)), pixels * to.count, from, to);
}

template <class Op>
void move_parts(const Op&, Stream& stream, const KernelCall& call) {
  constexpr bool kJoins = std::is_same_v<Op, Concatenate>;
  ChannelRange in_whole = all_channels(kJoins ? call.outputs[0] : call.inputs[0]);
  for (const TensorView& view : kJoins ? call.inputs : call.outputs) {
    const ChannelRange part = all_channels(view);
    in_whole.count = part.count;
    copy_channels(stream, view.shape().pixels(), kJoins ? part : in_whole, kJoins ? in_whole : part);
    in_whole.first += part.count;
  }
}

void run_fit(const FitChannels&, Stream& stream, const KernelCall& call) {
  copy_channels(stream, call.inputs[0].shape().pixels(), all_channels(call.inputs[0]), all_channels(call.outputs[0]));
}

void run_repack(const Repack& op, Stream& stream, const KernelCall& call) {
  const Box plain = box_of((op.unpacks ? call.outputs : call.inputs)[0].shape());
  const Box packed = box_of((op.unpacks ? call.inputs : call.outputs)[0].shape());
  const Index taps = packed.rows * packed.columns;
  stream.launch(
      RepackFilter{op.unpacks, taps, plain.columns, plain.channels, packed.channels, input(call), output(call)},
      op.type.shape.elements());
}

void run_softmax(const Softmax&, Stream& stream, const KernelCall& call) {
  stream.launch(SoftmaxPixels{logits(call), output(call)}, call.inputs[0].shape().pixels());
}

void run_softmax_gradient(const SoftmaxGradient&, Stream& stream, const KernelCall& call) {
  stream.launch(SoftmaxGradientPixels{input(call), input(call, 1), channels(call.inputs[0]), output(call)},
                call.inputs[0].shape().pixels());
}

Launch cross_entropy_kernel(const CrossEntropy&, Request& request) {
  const RowSums sums(request, request.inputs[0].shape.pixels(), 2);
  return [sums, &stream = request.device](const KernelCall& call) {
    stream.launch(CrossEntropyPixels{logits(call), call.integers(1), input(call, 2), sums.partials(call)}, sums.rows());
    sums.add_up(stream, call, sums.spare_row(call, 0));
    stream.launch(FinishCrossEntropy{sums.spare_row(call, 0), output(call), output(call, 1)}, 1);
  };
}

void run_cross_entropy_gradient(const CrossEntropyGradient&, Stream& stream, const KernelCall& call) {
  stream.launch(CrossEntropyGradientPixels{logits(call), call.integers(1), input(call, 2), output(call)},
                call.inputs[0].shape().pixels());
}

void run_look_up(const LookUp&, Stream& stream, const KernelCall& call) {
  stream.launch(LookUpRows{call.integers(0), input(call, 1), channels(call.inputs[1]), output(call)},
                call.outputs[0].shape().elements());
}

Draws draws(const KernelCall& call, const std::string& purpose) {
  const Shape& shape = call.outputs[0].shape();
  return {call.integers(call.inputs.size() - 1), hash_text(purpose), narrow(shape.elements() / shape.batch())};
}

void run_dropout(const Dropout& op, Stream& stream, const KernelCall& call) {
  stream.launch(DropElements{draws(call, op.purpose), op.threshold(), op.gain(), input(call), output(call)},
                call.outputs[0].shape().elements());
}

void run_noise(const Noise& op, Stream& stream, const KernelCall& call) {
  stream.launch(DrawNoise{draws(call, op.purpose), output(call)}, op.type.shape.elements());
}

void run_assign(const Assign& op, Stream& stream, const KernelCall& call) {
  stream.launch(AssignElements{{call.gate(op.gated)}, call.in(0), call.in(1)}, call.inputs[0].shape().elements());
}

void run_sgd(const SgdUpdate& op, Stream& stream, const KernelCall& call) {
  const Gate gate{call.gate(op.gated)};
  const auto momentum = static_cast<float>(op.momentum);
  stream.launch(SgdElements{gate, momentum, op.nesterov, call.in(0), call.in(1), call.in(2), call.in(3)},
                call.inputs[0].shape().elements());
}

void run_adam(const AdamUpdate& op, Stream& stream, const KernelCall& call) {
  const auto decay = [](double beta) {
    return AdamElements::Decay{static_cast<float>(1 - beta), static_cast<float>(std::log(beta))};
  };
  const Gate gate{call.gate(op.gated)};
  stream.launch(AdamElements{gate, decay(op.beta1), decay(op.beta2), static_cast<float>(op.epsilon),
                             static_cast<float>(op.weight_decay), call.in(0), call.in(1), call.in(2), call.in(3),
                             call.in(4), call.in(5)},
                call.inputs[0].shape().elements());
}

}  // namespace

void add_pixel_kernels(Kernels& table) {
  table.add(constant_kernel, run_reshape, &move_parts<Concatenate>, &move_parts<Split>, run_fit, run_repack);
  table.add(run_softmax, run_softmax_gradient, cross_entropy_kernel, run_cross_entropy_gradient, run_look_up);
  table.add(run_dropout, run_noise, run_assign, run_sgd, run_adam);
}

}  // namespace delta::cuda
