#include "formats/keras/tensor_bundle.h"

#include <fmt/core.h>
#include <google/protobuf/wire_format.h>

#include <algorithm>
#include <fstream>
#include <functional>

#include "base/masked_checksum.h"
#include "base/system/machine.h"
#include "delta/tensor/tensor.h"
#include "formats/keras/byte_reader.h"

namespace delta::ml::keras {
namespace {

namespace fs = std::filesystem;
using google::protobuf::UnknownField;

constexpr uint64_t kMostPartBytes = 64'000'000;
constexpr int kMostFields = 1'000'000;
constexpr size_t kMostEntries = 200'000;
constexpr size_t kMostKeyBytes = 2048;
constexpr size_t kFooterBytes = 48;
constexpr uint64_t kTableMagic = 0xDB4775248B80FB57;

// The numbers of fields in TensorFlow's messages, and of its types.
enum HeaderField { kShardCount = 1, kEndianness = 2 };
enum EntryField { kType = 1, kShape = 2, kShard = 3, kOffset = 4, kSize = 5, kChecksum = 6, kSlices = 7 };
enum ShapeField { kSideSize = 1, kSides = 2 };
enum Type { kFloat32 = 1, kFloat64 = 2, kInt64 = 9, kBrainFloat16 = 14, kFloat16 = 19 };

uint64_t size_of(const fs::path& path) {
  std::error_code problem;
  const uint64_t size = fs::file_size(path, problem);
  if (problem) {
    throw Error(fmt::format("its part '{}' cannot be read: {}", path.filename().string(), problem.message()),
                "copy the whole folder again");
  }
  return size;
}

std::string read_range(const fs::path& path, uint64_t offset, uint64_t count) {
  const uint64_t size = size_of(path);
  const std::string name = path.filename().string();
  if (offset > size || count > size - offset) throw Error(fmt::format("its part '{}' is truncated", name), kCopyAgain);
  std::string bytes(count, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(static_cast<int64_t>(offset)).read(bytes.data(), std::ssize(bytes))) {
    throw Error(fmt::format("its part '{}' cannot be read", name), "check its permissions");
  }
  return bytes;
}

uint64_t bytes_in(const fs::path& folder) {
  uint64_t total = 0;
  std::error_code problem;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, problem)) {
    if (const uint64_t size = entry.file_size(problem); !problem) total += size;
  }
  return total;
}

using Visitor = std::function<void(const std::string& key, std::string_view value)>;

// Gives the offset of the block's end. `place` starts with its offset and size.
uint64_t visit_block(std::string_view table, ByteReader& place, uint64_t least_offset, const Visitor& visit) {
  const uint64_t offset = place.varint();
  const uint64_t size = place.varint();
  if (offset < least_offset) throw damaged("the blocks of its index overlap");
  ByteReader stored(table);
  stored.bytes(offset);
  const std::string_view block = stored.bytes(size);
  const auto compression = stored.fixed<uint8_t>();
  if (stored.fixed<uint32_t>() != masked_checksum(table.substr(offset, size + 1)) || size < sizeof(uint32_t)) {
    throw damaged("the checksum of its index does not match");
  }
  if (compression != 0) throw Error("its index is compressed, which is not supported", "save it from Keras as .h5");

  // The block ends in a list for searching it, and that list's length.
  const uint64_t list_bytes = (ByteReader(block.substr(size - 4)).fixed<uint32_t>() + uint64_t{1}) * 4;
  if (list_bytes > size) throw damaged("a block of its index is too short");
  std::string key;
  for (ByteReader records(block.substr(0, size - list_bytes)); !records.at_end();) {
    const uint64_t shared = records.varint();
    const uint64_t added = records.varint();
    const uint64_t value_size = records.varint();
    if (shared > key.size() || added > kMostKeyBytes - shared) throw damaged("a key of its index is too long");
    key.resize(shared);
    key += records.bytes(added);
    visit(key, records.bytes(value_size));
  }
  return offset + size;
}

void visit_table(std::string_view table, const Visitor& visit) {
  if (table.size() < kFooterBytes || ByteReader(table.substr(table.size() - 8)).fixed<uint64_t>() != kTableMagic) {
    throw Error("its part 'variables.index' is truncated or damaged", kCopyAgain);
  }
  ByteReader footer(table.substr(table.size() - kFooterBytes));
  // First comes the place of a block that TensorFlow leaves empty.
  footer.varint();
  footer.varint();
  uint64_t end = 0;
  visit_block(table, footer, 0, [&](const std::string&, std::string_view value) {
    ByteReader place(value);
    end = visit_block(table, place, end, visit);
  });
}

float from_half(DType type, uint16_t bits) { return static_cast<float>(TensorView{{{}, type}, &bits}.at(0)); }

float next_number(ByteReader& reader, uint64_t type) {
  switch (type) {
    case kFloat32: return reader.fixed<float>();
    case kFloat64: return static_cast<float>(reader.fixed<double>());
    case kInt64: return static_cast<float>(reader.fixed<int64_t>());
    case kBrainFloat16: return from_half(DType::bf16, reader.fixed<uint16_t>());
    case kFloat16: return from_half(DType::f16, reader.fixed<uint16_t>());
    default: throw Error(fmt::format("a weight has TensorFlow's type {}, which is not supported", type));
  }
}

Weight decode_array(const std::string& bytes, const Message& entry) {
  if (masked_checksum(bytes) != entry.number(kChecksum)) throw damaged("the checksum of a weight does not match");
  Weight weight;
  const uint64_t type = entry.number(kType);
  for (ByteReader reader(bytes); !reader.at_end();) weight.values.push_back(next_number(reader, type));
  int64_t count = 1;
  bool overflows = false;
  for (const std::string& side : Message(entry.text(kShape)).texts(kSides)) {
    weight.shape.push_back(static_cast<int64_t>(Message(side).number(kSideSize)));
    overflows |= __builtin_mul_overflow(count, weight.shape.back(), &count);
  }
  if (overflows || count != std::ssize(weight.values)) throw damaged("a weight's size does not fit its shape");
  return weight;
}

}  // namespace

// Field by field, since a file of nothing but tiny fields would take many times its size in memory.
Message::Message(std::string_view bytes) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  input.SetRecursionLimit(0);  // which refuses groups; TensorFlow has none
  while (!input.ExpectAtEnd()) {
    if (fields_.field_count() == kMostFields) throw damaged("it has too many records");
    if (!google::protobuf::internal::WireFormat::SkipField(&input, input.ReadTag(), &fields_))
      throw damaged("a record ends too soon, or is of an unknown kind");
  }
}

uint64_t Message::number(int field) const {
  for (int index = 0; index < fields_.field_count(); ++index) {
    const UnknownField& each = fields_.field(index);
    if (each.number() == field && each.type() == UnknownField::TYPE_VARINT) return each.varint();
    if (each.number() == field && each.type() == UnknownField::TYPE_FIXED32) return each.fixed32();
  }
  return 0;
}

std::string Message::text(int field) const {
  std::vector<std::string> all = texts(field);
  return all.empty() ? "" : std::move(all[0]);
}

std::vector<std::string> Message::texts(int field) const {
  std::vector<std::string> found;
  for (int index = 0; index < fields_.field_count(); ++index) {
    const UnknownField& each = fields_.field(index);
    if (each.number() == field && each.type() == UnknownField::TYPE_LENGTH_DELIMITED)
      found.emplace_back(each.length_delimited());
  }
  return found;
}

std::string read_part(const fs::path& path) {
  const uint64_t size = size_of(path);
  if (size > kMostPartBytes) throw damaged(fmt::format("its part '{}' is too large", path.filename().string()));
  return read_range(path, 0, size);
}

// Half precision doubles in memory, beside the bytes that were read. Layers may share a weight, but not without end.
TensorBundle::TensorBundle(fs::path folder)
    : folder_(std::move(folder)),
      room_(std::min<uint64_t>(available_memory() / 3, kMostPartBytes + 4 * bytes_in(folder_))) {
  visit_table(read_part(folder_ / "variables.index"), [&](const std::string& key, std::string_view value) {
    if (entries_.size() == kMostEntries) throw damaged("its index has too many entries");
    entries_.emplace(key, value);
  });
  if (Message(entry("")).number(kEndianness) != 0)
    throw Error("its weights are big-endian", "save it from Keras as .h5");
}

Weight TensorBundle::array(std::string_view key) { return decode_array(stored_bytes(key), Message(entry(key))); }

// It is stored as its length, a checksum of that, and its bytes. The entry's checksum takes the length as four bytes.
std::string TensorBundle::text(std::string_view key) {
  const std::string bytes = stored_bytes(key);
  ByteReader reader(bytes);
  const auto length = static_cast<uint32_t>(reader.varint());
  std::string checked(reinterpret_cast<const char*>(&length), sizeof(length));
  checked += reader.bytes(uint64_t{length} + sizeof(uint32_t));
  if (masked_checksum(checked) != Message(entry(key)).number(kChecksum)) {
    throw damaged("the checksum of its list of variables does not match");
  }
  return checked.substr(2 * sizeof(uint32_t));
}

// The header's key is empty.
const std::string& TensorBundle::entry(std::string_view key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) throw damaged("its index lacks an entry");
  return found->second;
}

std::string TensorBundle::stored_bytes(std::string_view key) {
  const Message place(entry(key));
  if (!place.texts(kSlices).empty()) {
    throw Error("a weight is stored in slices, which is not supported", "save it from Keras as .h5");
  }
  if (place.number(kSize) > room_) throw Error("its weights do not fit in memory");
  room_ -= place.number(kSize);
  const std::string shard =
      fmt::format("variables.data-{:05}-of-{:05}", place.number(kShard), Message(entry("")).number(kShardCount));
  return read_range(folder_ / shard, place.number(kOffset), place.number(kSize));
}

}  // namespace delta::ml::keras
