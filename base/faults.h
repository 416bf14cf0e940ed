// For work on many files that may go on past a bad one.
#pragma once

#include <functional>

#include "base/error.h"

namespace delta {

// Empty where the first fault is to end the work.
using OnFault = std::function<void(const Error&)>;

// False if `work` failed and `on_fault` has been told.
template <class Work>
bool survives(const OnFault& on_fault, Work work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (!on_fault) throw;
    on_fault(error);
    return false;
  }
}

}  // namespace delta
