#include "formats/onnx/file.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "base/files/places.h"
#include "base/files/staging.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "delta/tensor/tensor.h"

namespace delta::ml::onnx {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostFoldedElements = 1 << 28;
constexpr const char* kExportAgain = "export or copy it again";

template <class Number>
std::vector<double> numbers_in(const std::string& bytes) {
  std::vector<Number> numbers(bytes.size() / sizeof(Number));
  std::copy_n(bytes.data(), numbers.size() * sizeof(Number), reinterpret_cast<char*>(numbers.data()));
  return {numbers.begin(), numbers.end()};
}

template <DType kHalf>
std::vector<double> halves_in(const std::string& bytes) {
  const Tensor tensor({{std::ssize(bytes) / 2}, kHalf});
  std::copy_n(bytes.data(), bytes.size() / 2 * 2, static_cast<char*>(tensor.view().data));
  return tensor.view().to_doubles();
}

struct ElementType {
  int64_t bytes;
  bool is_integer;
  std::vector<double> (*read)(const std::string&);
};

ElementType element_type(const TensorProto& tensor) {
  switch (tensor.data_type()) {
    case TensorProto::FLOAT: return {4, false, numbers_in<float>};
    case TensorProto::DOUBLE: return {8, false, numbers_in<double>};
    case TensorProto::FLOAT16: return {2, false, halves_in<DType::f16>};
    case TensorProto::BFLOAT16: return {2, false, halves_in<DType::bf16>};
    case TensorProto::INT64: return {8, true, numbers_in<int64_t>};
    case TensorProto::INT32: return {4, true, numbers_in<int32_t>};
    case TensorProto::BOOL:
    case TensorProto::UINT8: return {1, true, numbers_in<uint8_t>};
    default: throw Error("has a constant of a type that is not supported", "export the model in float32, unquantised");
  }
}

std::vector<double> listed_values(const TensorProto& tensor, const ElementType& type) {
  if (tensor.data_type() == TensorProto::FLOAT) return {tensor.float_data().begin(), tensor.float_data().end()};
  if (tensor.data_type() == TensorProto::DOUBLE) return {tensor.double_data().begin(), tensor.double_data().end()};
  if (tensor.data_type() == TensorProto::INT64) return {tensor.int64_data().begin(), tensor.int64_data().end()};
  if (type.is_integer || tensor.int32_data().empty()) return {tensor.int32_data().begin(), tensor.int32_data().end()};
  const std::vector<uint16_t> bits(tensor.int32_data().begin(), tensor.int32_data().end());
  return type.read({reinterpret_cast<const char*>(bits.data()), 2 * bits.size()});
}

bool stays_within(const fs::path& folder, const fs::path& location) {
  if (location.empty() || location.is_absolute() || *location.begin() == "..") return false;
  if (is_bucket_url(folder)) return true;
  std::error_code problem;
  const fs::path real_folder = fs::weakly_canonical(folder, problem);
  const fs::path real_file = fs::weakly_canonical(folder / location, problem);
  return !problem && std::ranges::mismatch(real_folder, real_file).in1 == real_folder.end();
}

}  // namespace

File::File(const fs::path& place) : folder_(absolute_place(place).parent_path()) {
  const fs::path path = local_copy_of(place);
  std::error_code problem;
  const auto bytes = static_cast<int64_t>(fs::file_size(path, problem));
  std::ifstream stream(path, std::ios::binary);
  if (problem || !stream) throw Error(problem ? problem.message() : "it cannot be read", "check the path");
  if (bytes > available_memory() / 3) throw Error("it does not fit in memory");
  if (!model_.ParseFromIstream(&stream) || graph().node().empty() || graph().output().empty()) {
    throw Error("it is not an ONNX model, or it is damaged or cut short", kExportAgain);
  }
  for (const auto& set : model_.opset_import()) {
    if (set.domain().empty() || set.domain() == "ai.onnx") opset_ = set.version();
  }
  for (const TensorProto& tensor : graph().initializer()) stored_[tensor.name()] = &tensor;
}

std::string File::external_bytes(const TensorProto& tensor, int64_t count) const {
  std::map<std::string, std::string> fields;
  for (const auto& field : tensor.external_data()) fields[field.key()] = field.value();
  const std::string name = printable(fields["location"]);
  const fs::path location = fs::path(fields["location"]).lexically_normal();
  if (!stays_within(folder_, location)) {
    throw Error(fmt::format("takes its weights from '{}', which is outside the model's folder", name),
                "keep a model's files in one folder, as files and not as links");
  }
  const fs::path path = local_copy_of(folder_ / location);
  std::error_code problem;
  const int64_t offset = std::atoll(fields["offset"].c_str());
  const auto size = static_cast<int64_t>(fs::file_size(path, problem));
  if (problem) throw Error(fmt::format("needs the file '{}' beside the model", name), "copy that file too");
  std::string bytes(offset >= 0 && offset <= size - count ? count : 0, '\0');
  if (std::ssize(bytes) != count || !std::ifstream(path, std::ios::binary).seekg(offset).read(bytes.data(), count)) {
    throw Error(fmt::format("takes its weights from '{}', which is cut short", name), kExportAgain);
  }
  return bytes;
}

Array File::decode(const TensorProto& tensor) const {
  const ElementType type = element_type(tensor);
  Array array{{tensor.dims().begin(), tensor.dims().end()}, {}, type.is_integer};
  const int64_t count = element_count(array.shape);
  if (count == 0) return array;
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    array.values = type.read(external_bytes(tensor, count * type.bytes));
  } else {
    array.values =
        std::ssize(tensor.raw_data()) >= type.bytes ? type.read(tensor.raw_data()) : listed_values(tensor, type);
  }
  if (std::ssize(array.values) != count) throw Error("has a constant whose values do not fill its shape", kExportAgain);
  if (decoded_.insert(&tensor).second) decoded_elements_ += count;
  return array;
}

Array File::constant(const std::string& name) const {
  return folded_.contains(name) ? folded_.at(name) : decode(*stored_.at(name));
}

void File::add_constant(const std::string& name, Array value) {
  if ((folded_elements_ += std::ssize(value.values)) > kMostFoldedElements) throw Error("computes too many constants");
  check_growth(folded_elements_, decoded_elements_);
  folded_[name] = std::move(value);
}

void File::add_alias(const std::string& name, const std::string& original) {
  if (folded_.contains(original)) return add_constant(name, folded_.at(original));
  stored_[name] = stored_.at(original);
}

Array NodeView::constant(int index) const {
  if (!is_constant(index)) throw Error(fmt::format("needs a constant as its input {}", index + 1));
  return file_.constant(input(index));
}

std::optional<Array> NodeView::optional_constant(int index) const {
  if (input(index).empty()) return std::nullopt;
  Array array = constant(index);
  return array.values.empty() ? std::nullopt : std::optional(std::move(array));
}

const ::onnx::AttributeProto* NodeView::attribute(std::string_view name) const {
  const auto found = std::find_if(node_.attribute().begin(), node_.attribute().end(),
                                  [&](const auto& each) { return each.name() == name; });
  return found == node_.attribute().end() ? nullptr : &*found;
}

int64_t NodeView::integer(std::string_view name, int64_t fallback) const {
  return attribute(name) != nullptr ? attribute(name)->i() : fallback;
}

double NodeView::number(std::string_view name, double fallback) const {
  return attribute(name) != nullptr ? attribute(name)->f() : fallback;
}

std::string NodeView::text(std::string_view name, const std::string& fallback) const {
  return attribute(name) != nullptr ? attribute(name)->s() : fallback;
}

Sizes NodeView::integers(std::string_view name, const Sizes& fallback) const {
  const auto* found = attribute(name);
  return found != nullptr ? Sizes(found->ints().begin(), found->ints().end()) : fallback;
}

Sizes NodeView::integers(std::string_view name, int index, const Sizes& fallback) const {
  return input(index).empty() ? integers(name, fallback) : constant(index).integers();
}

}  // namespace delta::ml::onnx
