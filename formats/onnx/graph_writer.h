// Builds an ONNX graph, node by node. Values are known by their names.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <variant>

#include "formats/onnx/array.h"
#include "ml/model/model.h"

namespace delta::ml::onnx {

using Name = std::string;
using Attribute = std::variant<int64_t, double, std::string, Sizes>;
using NodeAttributes = std::map<std::string, Attribute>;

class GraphWriter {
 public:
  explicit GraphWriter(::onnx::GraphProto& graph) : graph_(graph) {}

  // The nodes that follow are named after this.
  void begin(const std::string& layer) { layer_ = layer; }
  Name node(const std::string& type, const std::vector<Name>& inputs, const NodeAttributes& attributes = {});

  Name constant(const Array& array);
  Name number(double value) { return constant({{}, {value}}); }
  Name integers(const Sizes& values) { return constant(Array::of(values)); }
  // It is marked as one of the model's, which is read back by this name.
  Name weight(const std::string& name, const Array& array);

  Name with_number(const std::string& type, const Name& value, double operand) {
    return node(type, {value, number(operand)});
  }
  Name slice(const Name& value, int64_t axis, int64_t start, int64_t end, int64_t step) {
    return node("Slice", {value, integers({start}), integers({end}), integers({axis}), integers({step})});
  }
  // Some of the sizes of a value, when the graph runs.
  Name sizes_of(const Name& value, int64_t first, int64_t end) {
    return node("Shape", {value}, {{"start", first}, {"end", end}});
  }

 private:
  // A colon keeps them apart from the weights' names.
  Name fresh_name(const std::string& type) { return names_.take(layer_ + ":" + type); }
  ::onnx::TensorProto& store(const Name& name, const Array& array);

  ::onnx::GraphProto& graph_;
  std::string layer_;
  UniqueNames names_;
};

bool is_stored_weight(const ::onnx::TensorProto& tensor);

// A filter of four axes, or an image of three, from one order of the axes to the other. Other ranks stay as they are.
Array in_onnx_order(const Array& array);
Array in_keras_order(const Array& array);

// Gives the network's output, after any softmax or sigmoid that it lacks. The nodes suit any batch, and any input that
// is a multiple of the network's stride.
Name write_network(GraphWriter& out, const Model& model, const Name& images);

}  // namespace delta::ml::onnx
