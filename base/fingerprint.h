// Tells whether data is the same as before, at the speed of memory. It is no defence against forgery.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace delta {

class Fingerprint {
 public:
  template <class Range>
  Fingerprint& add(const Range& range) {
    return add_bytes(std::as_bytes(std::span(range)));
  }

  // Sixteen hexadecimal digits.
  std::string text() const;

 private:
  Fingerprint& add_bytes(std::span<const std::byte> bytes);

  uint64_t hash_ = 0;
};

}  // namespace delta
