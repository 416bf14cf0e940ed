#include "cluster/ranks/message.h"

#include "base/error.h"

namespace delta::ml {

void Message::append(const void* from, size_t bytes) { bytes_.append(static_cast<const char*>(from), bytes); }

void Message::extract(void* to, size_t bytes) {
  require_left(bytes, 1);
  read_ += bytes_.copy(static_cast<char*>(to), bytes, read_);
}

void Message::require_left(size_t count, size_t size) const {
  if (count > (bytes_.size() - read_) / size) throw Error("it is cut short");
}

}  // namespace delta::ml
