#include "formats/onnx/graph_writer.h"

namespace delta::ml::onnx {
namespace {

using ::onnx::AttributeProto;
using ::onnx::TensorProto;

constexpr const char* kWeightMark = "weight";

void set_value(AttributeProto& proto, const Attribute& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) {
    proto.set_type(AttributeProto::INT);
    proto.set_i(*whole);
  } else if (const auto* number = std::get_if<double>(&value)) {
    proto.set_type(AttributeProto::FLOAT);
    proto.set_f(static_cast<float>(*number));
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    proto.set_type(AttributeProto::STRING);
    proto.set_s(*text);
  } else {
    proto.set_type(AttributeProto::INTS);
    for (const int64_t each : std::get<Sizes>(value)) proto.add_ints(each);
  }
}

template <class Number>
void set_values(TensorProto& tensor, const std::vector<Number>& values) {
  tensor.set_raw_data(values.data(), values.size() * sizeof(Number));
}

}  // namespace

Name GraphWriter::node(const std::string& type, const std::vector<Name>& inputs, const NodeAttributes& attributes) {
  ::onnx::NodeProto& node = *graph_.add_node();
  node.set_op_type(type);
  node.set_name(fresh_name(type));
  node.add_output(node.name());
  for (const Name& input : inputs) node.add_input(input);
  for (const auto& [name, value] : attributes) {
    AttributeProto& proto = *node.add_attribute();
    proto.set_name(name);
    set_value(proto, value);
  }
  return node.name();
}

TensorProto& GraphWriter::store(const Name& name, const Array& array) {
  TensorProto& tensor = *graph_.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(array.is_integer ? TensorProto::INT64 : TensorProto::FLOAT);
  for (const int64_t size : array.shape) tensor.add_dims(size);
  array.is_integer ? set_values(tensor, array.integers()) : set_values(tensor, weight_of(array).values);
  return tensor;
}

Name GraphWriter::constant(const Array& array) { return store(fresh_name("constant"), array).name(); }

Name GraphWriter::weight(const std::string& name, const Array& array) {
  store(name, array).set_doc_string(kWeightMark);
  return name;
}

bool is_stored_weight(const TensorProto& tensor) { return tensor.doc_string() == kWeightMark; }

Array in_onnx_order(const Array& array) {
  return array.shape.size() <= 2 ? array
                                 : array.transposed(array.shape.size() == 4 ? Sizes{3, 2, 0, 1} : Sizes{2, 0, 1});
}

Array in_keras_order(const Array& array) {
  return array.shape.size() <= 2 ? array
                                 : array.transposed(array.shape.size() == 4 ? Sizes{2, 3, 1, 0} : Sizes{1, 2, 0});
}

}  // namespace delta::ml::onnx
