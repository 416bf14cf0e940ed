// An ONNX file as its protobuf classes give it, with its constants and its nodes' attributes.
#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include <set>
#include "formats/onnx/array.h"

namespace delta::ml::onnx {

using ::onnx::ModelProto;
using ::onnx::NodeProto;
using ::onnx::TensorProto;

class File {
 public:
  // Errors are clauses about the file.
  explicit File(const std::filesystem::path& place);

  const ModelProto& model() const { return model_; }
  const ::onnx::GraphProto& graph() const { return model_.graph(); }
  int64_t opset() const { return opset_; }

  bool is_constant(const std::string& name) const { return stored_.contains(name) || folded_.contains(name); }
  // Weights are decoded when they are asked for, so that only one at a time is held as doubles.
  Array constant(const std::string& name) const;
  void add_constant(const std::string& name, Array value);
  void add_alias(const std::string& name, const std::string& original);
  Array decode(const TensorProto& tensor) const;

 private:
  std::string external_bytes(const TensorProto& tensor, int64_t count) const;

  std::filesystem::path folder_;
  ModelProto model_;
  int64_t opset_ = 0;
  std::map<std::string, const TensorProto*> stored_;
  std::map<std::string, Array> folded_;
  int64_t folded_elements_ = 0;
  // What the file has proved to hold so far.
  mutable std::set<const TensorProto*> decoded_;
  mutable int64_t decoded_elements_ = 0;
};

// Its errors continue a sentence that starts with the node.
class NodeView {
 public:
  NodeView(const File& file, const NodeProto& node) : file_(file), node_(node) {}

  const std::string& type() const { return node_.op_type(); }
  const NodeProto& proto() const { return node_; }
  int64_t opset() const { return file_.opset(); }

  // Empty for one that is left out.
  std::string input(int index) const { return index < node_.input_size() ? node_.input(index) : ""; }
  int input_count() const { return node_.input_size(); }
  bool is_constant(int index) const { return file_.is_constant(input(index)); }
  Array constant(int index) const;
  std::optional<Array> optional_constant(int index) const;

  const ::onnx::AttributeProto* attribute(std::string_view name) const;
  int64_t integer(std::string_view name, int64_t fallback) const;
  double number(std::string_view name, double fallback) const;
  std::string text(std::string_view name, const std::string& fallback) const;
  Sizes integers(std::string_view name, const Sizes& fallback) const;
  // Later opsets take as an input what earlier ones have as an attribute.
  Sizes integers(std::string_view name, int index, const Sizes& fallback) const;

 private:
  const File& file_;
  const NodeProto& node_;
};

}  // namespace delta::ml::onnx
