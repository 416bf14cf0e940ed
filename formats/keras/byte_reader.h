// Takes numbers and strings from the front of bytes that may be damaged, and never reads past their end.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/error.h"

namespace delta::ml::keras {

inline constexpr const char* kCopyAgain = "copy or download it again";

inline Error damaged(const std::string& how) { return Error("it is damaged: " + how, kCopyAgain); }

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }

  std::string_view bytes(uint64_t count) {
    if (count > rest_.size()) throw damaged("a record ends too soon");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  // Little-endian.
  template <class Number>
  Number fixed() {
    Number number;
    std::memcpy(&number, bytes(sizeof(number)).data(), sizeof(number));
    return number;
  }

  // Seven bits a byte, the lowest first; the top bit says that more follow.
  uint64_t varint() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = fixed<uint8_t>();
      number |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
    throw damaged("a number has no end");
  }

 private:
  std::string_view rest_;
};

}  // namespace delta::ml::keras
