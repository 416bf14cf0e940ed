// Writes a network's layers as ONNX nodes. Images have their channels first there; values of lower rank stay as they
// are.
#pragma once

#include "formats/onnx/graph_writer.h"
#include "ml/model/model.h"

namespace delta::ml::onnx {

// Gives the network's output, as an image. The nodes suit any input that is a multiple of the network's stride.
Name write_network(GraphWriter& out, const Model& model, const Name& images);

}  // namespace delta::ml::onnx
