#include "formats/native/safetensors.h"

#include <fmt/core.h>

#include <bit>
#include <cerrno>
#include <fstream>
#include <utility>

#include "base/files/staging.h"
#include "base/rounding.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "config/json.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Value;

static_assert(std::endian::native == std::endian::little, "arrays are copied as they lie in memory");

constexpr int64_t kLengthBytes = 8;
constexpr int64_t kMostHeaderBytes = 32'000'000;  // twice that of a checkpoint with the most layers
constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kFloatType = "F32";
constexpr const char* kByteType = "U8";
constexpr const char* kCopyAgain = "copy or download it again";

Error damaged() { return Error("its header is damaged", kCopyAgain); }

Error cut_short(int64_t size, int64_t needed) {
  return Error(fmt::format("it is truncated: it has {} bytes, but needs {}", format_count(size), format_count(needed)),
               kCopyAgain);
}

void read_at(std::ifstream& file, int64_t offset, void* target, int64_t bytes) {
  if (!file.seekg(offset).read(static_cast<char*>(target), bytes)) throw Error("reading it failed", kCopyAgain);
}

int64_t checked_size(const fs::path& path) {
  std::error_code problem;
  const auto size = static_cast<int64_t>(fs::file_size(path, problem));
  if (problem) throw Error(problem.message(), "check the path");
  if (!std::ifstream(path)) throw Error(std::generic_category().message(errno), "check its permissions");
  if (size == 0) throw Error("it is empty", kCopyAgain);
  return size;
}

std::vector<int64_t> counts_in(const Value& array, std::string_view key) {
  if (!array.at(key).is_list()) throw damaged();
  std::vector<int64_t> counts;
  for (const Value& item : array.at(key).items()) {
    if (item.kind() != Value::Kind::integer || item.integer() < 0) throw damaged();
    counts.push_back(item.integer());
  }
  return counts;
}

}  // namespace

WeightViews views_of(const Weights& weights) {
  WeightViews views;
  for (const auto& [name, weight] : weights) views[name] = &weight;
  return views;
}

void encode_safetensors(const Metadata& metadata, const WeightViews& weights, const Texts& texts,
                        const std::function<void(std::string_view)>& write) {
  Value header = Value::map();
  for (const auto& [key, text] : metadata) header[kMetadataKey][key] = text;
  std::vector<std::string_view> arrays;
  int64_t end = 0;
  const auto add = [&](const std::string& name, const char* type, const Value& shape, std::string_view bytes) {
    const int64_t start = std::exchange(end, end + std::ssize(bytes));
    header.members().push_back(
        {name, Value::map({{"dtype", type}, {"shape", shape}, {"data_offsets", Value::list({start, end})}})});
    arrays.push_back(bytes);
  };
  for (const auto& [name, weight] : weights) {
    add(name, kFloatType, config::list_of(weight->shape),
        {reinterpret_cast<const char*>(weight->values.data()), weight->values.size() * sizeof(float)});
  }
  for (const auto& [name, text] : texts) add(name, kByteType, Value::list({std::ssize(text)}), text);
  std::string text = config::to_json(header);
  // Padding keeps the arrays aligned for readers that map the file.
  const int64_t length = round_up(std::ssize(text), kLengthBytes);
  text.resize(length, ' ');
  write(std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + text);
  for (const std::string_view bytes : arrays) write(bytes);
}

std::string encode_safetensors(const Metadata& metadata, const Weights& weights) {
  std::string file;
  encode_safetensors(metadata, views_of(weights), {}, [&](std::string_view piece) { file += piece; });
  return file;
}

SafetensorsReader::SafetensorsReader(const fs::path& path) : path_(local_copy_of(path)) {
  const int64_t size = checked_size(path_);
  if (size <= kLengthBytes)
    throw Error(fmt::format("it is truncated: it has only {}", count_of(size, "byte")), kCopyAgain);
  std::ifstream file(path_, std::ios::binary);
  int64_t length = 0;
  read_at(file, 0, &length, kLengthBytes);
  if (length < 2 || length > kMostHeaderBytes || file.peek() != '{') {
    throw Error("it is not a .delta model or a Keras .h5 file", "name a file that 'delta train' or Keras 2 wrote");
  }
  data_start_ = kLengthBytes + length;
  data_bytes_ = size - data_start_;
  if (data_bytes_ < 0) throw cut_short(size, data_start_);

  std::string text(length, '\0');
  read_at(file, kLengthBytes, text.data(), length);
  try {
    arrays_ = config::parse_json(text);
  } catch (const Error&) {
    throw damaged();
  }
  for (const config::Member& member : arrays_.at(kMetadataKey).members()) metadata_[member.key] = member.value.text();
  std::erase_if(arrays_.members(), [](const config::Member& member) { return member.key == kMetadataKey; });
}

Weights SafetensorsReader::read_weights(Texts* texts) const {
  int64_t total = 0;
  for (const config::Member& array : arrays_.members()) {
    const std::vector<int64_t> offsets = counts_in(array.value, "data_offsets");
    const std::string& type = array.value.at("dtype").text();
    const bool is_text = type == kByteType && texts != nullptr;
    int64_t bytes = is_text ? 1 : sizeof(float);
    for (const int64_t side : counts_in(array.value, "shape")) {
      if (__builtin_mul_overflow(bytes, side, &bytes)) throw damaged();
    }
    if ((type != kFloatType && !is_text) || offsets.size() != 2 || offsets[1] - offsets[0] != bytes) throw damaged();
    if (__builtin_add_overflow(total, bytes, &total) || total > INT64_MAX - data_start_) throw damaged();
  }
  if (total > data_bytes_) throw cut_short(data_start_ + data_bytes_, data_start_ + total);
  if (total < data_bytes_) throw Error(count_of(data_bytes_ - total, "byte") + " follow its end", kCopyAgain);
  if (total > available_memory()) {
    throw Unsupported(fmt::format("its {} of weights do not fit in memory", format_bytes(static_cast<double>(total))));
  }

  std::ifstream file(path_, std::ios::binary);
  Weights weights;
  for (const config::Member& array : arrays_.members()) {
    const std::vector<int64_t> offsets = counts_in(array.value, "data_offsets");
    if (offsets[1] > data_bytes_) throw damaged();
    const int64_t bytes = offsets[1] - offsets[0];
    if (array.value.find("dtype")->text() == kByteType) {
      read_at(file, data_start_ + offsets[0], (*texts)[array.key].assign(bytes, '\0').data(), bytes);
      continue;
    }
    Weight weight{counts_in(array.value, "shape"), std::vector<float>(bytes / sizeof(float))};
    read_at(file, data_start_ + offsets[0], weight.values.data(), bytes);
    weights[array.key] = std::move(weight);
  }
  return weights;
}

}  // namespace delta::ml
