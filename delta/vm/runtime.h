// What all programs of one engine share: the devices with their arenas, and the parameter store.
#pragma once

#include <memory>
#include <vector>

#include "delta/vm/backend.h"
#include "delta/vm/parameter_store.h"

namespace delta {

// The host first. The last one computes.
using Backends = std::vector<std::shared_ptr<Backend>>;

struct Runtime {
  struct Arena {
    Buffer memory;
    int64_t bytes = 0;
  };

  explicit Runtime(Backends devices) : backends(std::move(devices)), arenas(backends.size()), store(backends.back()) {}

  Backends backends;
  std::vector<Arena> arenas;
  ParameterStore store;
  // Counts the runs begun, so that a machine can tell whether the arenas still hold its values.
  int64_t runs = 0;
  bool may_record = true;
};

}  // namespace delta
