// Layers and small networks for experiments.
#pragma once

#include "delta/conformance/experiment.h"

namespace delta::conformance {

inline constexpr ConvOptions kSame{.padding = Padding::same};

int64_t channels_of(const Experiment& e, Value image);
Value normalized(Experiment& e, Value image, bool training);
Value convolved(Experiment& e, Value image, Extent size, int64_t filters, const ConvOptions& options = kSame);
Value biased(Experiment& e, Value image);
// Convolution, batch norm on the batch's statistics or on stored ones, and ReLU.
Value conv_block(Experiment& e, Value image, int64_t filters, bool training);
// EfficientNet's block: a 1x1 and a depthwise convolution, each with batch norm and this activation, then
// squeeze-and-excite, a 1x1 convolution and a residual sum.
Value inverted_bottleneck(Experiment& e, Value image, int64_t filters, Function activation, bool training);
// A small U-Net that uses every fusion. Gives logits for three classes.
Value small_unet(Experiment& e, Value image, bool training);

}  // namespace delta::conformance
