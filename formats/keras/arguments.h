// A layer's arguments, from the way that Keras's files spell them to ours, and back.
#pragma once

#include "formats/keras/flatten.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml::keras {

// Leaves out what does not affect the layer's result, and refuses what does and is not supported.
config::Value own_arguments(const FlatLayer& layer, const LayerKind& kind);

config::Value keras_arguments(const Layer& layer);

}  // namespace delta::ml::keras
