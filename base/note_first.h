// For what may be true of every file in a set.
#pragma once

#include <atomic>
#include <string_view>

#include "base/log.h"

namespace delta::log {

// The first message of a kind is a note, and the others are shown only with -v.
template <class Kind>
void note_first(std::string_view message) {
  static std::atomic<bool> is_first = true;
  is_first.exchange(false) ? note(message) : verbose(message);
}

}  // namespace delta::log
