// Plain values as bytes, for ranks and shards of one build. They are taken out in the order that they were put in.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "base/error.h"

namespace delta::ml {

class Message {
 public:
  Message() = default;
  explicit Message(std::string bytes) : bytes_(std::move(bytes)) {}

  std::string& bytes() { return bytes_; }
  bool is_used_up() const { return read_ == bytes_.size(); }

  // A value without pointers, or a string or vector of such.
  template <class T>
  Message& put(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else {
      static_assert(std::is_trivially_copyable_v<typename T::value_type>);
      put(value.size()).bytes_.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(value[0]));
    }
    return *this;
  }

  template <class T>
  T take() {
    T value{};
    if constexpr (std::is_trivially_copyable_v<T>) {
      require_left(1, sizeof(value));
      read_ += bytes_.copy(reinterpret_cast<char*>(&value), sizeof(value), read_);
    } else {
      const auto count = take<size_t>();
      require_left(count, sizeof(value[0]));
      value.resize(count);
      read_ += bytes_.copy(reinterpret_cast<char*>(value.data()), count * sizeof(value[0]), read_);
    }
    return value;
  }

 private:
  void require_left(size_t count, size_t size) const {
    if (count > (bytes_.size() - read_) / size) throw Error("it is cut short");
  }

  std::string bytes_;
  size_t read_ = 0;
};

}  // namespace delta::ml
