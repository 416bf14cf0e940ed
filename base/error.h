// Exceptions for the user's mistakes, and an assertion for ours.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace delta {

// Wrong input or a failure outside the program. The message says where, what was expected and what came; the hint
// says what to do.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string hint = {});

  const std::string& hint() const { return hint_; }

  // The same error with "place: " in front, for a caller that knows where it happened.
  Error at(std::string_view place) const;

 private:
  std::string hint_;
};

// A command line that cannot be understood.
class UsageError : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void fail_assertion(const char* condition, const char* file, int line);

}  // namespace delta

// Holds in every build. It throws std::logic_error, so that unfinished files are still removed.
#define DELTA_ASSERT(condition) ((condition) ? void(0) : ::delta::fail_assertion(#condition, __FILE__, __LINE__))
