#include "base/error.h"

#include <fmt/core.h>

#include <utility>

#include "base/url_secrets.h"

namespace delta {

Error::Error(const std::string& message, std::string hint)
    : std::runtime_error(without_url_secrets(message)), hint_(without_url_secrets(std::move(hint))) {}

Error Error::at(std::string_view place) const {
  return place.empty() ? *this : Error(fmt::format("{}: {}", place, what()), hint_);
}

void fail_assertion(const char* condition, const char* file, int line) {
  const std::string_view path = file;
  throw std::logic_error(
      fmt::format("internal error: '{}' does not hold at {}:{}", condition, path.substr(path.rfind('/') + 1), line));
}

}  // namespace delta
