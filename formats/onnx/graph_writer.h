// Builds an ONNX graph, node by node. Values are known by their names.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <variant>

#include "formats/onnx/array.h"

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
  // A model's weight, seen as `view` in Keras's order of the axes, and stored in ONNX's.
  Name weight(const std::string& name, const Weight& weight, const Sizes& view);

  // Some of the sizes of a value, when the graph runs.
  Name sizes_of(const Name& value, int64_t first, int64_t end) {
    return node("Shape", {value}, {{"start", first}, {"end", end}});
  }

 private:
  Name fresh_name(const std::string& type);
  ::onnx::TensorProto& store(const Name& name, const Array& array);

  ::onnx::GraphProto& graph_;
  std::string layer_;
  std::map<std::string, int> serials_;
};

// The weights that GraphWriter::weight() stored, by name, in the shapes of their views.
bool is_stored_weight(const ::onnx::TensorProto& tensor);
Array in_keras_order(const Array& stored);

}  // namespace delta::ml::onnx
