// The stem and seven stages of EfficientNet (Tan and Le 2019), with Keras's layer names.
#pragma once

#include "config/value.h"

namespace delta::ml {

// Named layers, of which the first is the input. `inputs` is a list of names wherever it is given.
config::Value efficientnet_layers(double width, double depth, double momentum);

}  // namespace delta::ml
