// How a backend finds and plans the kernel of an operation.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/rounding.h"
#include "delta/vm/backend.h"

namespace delta {

// Equal arrays in a kernel's workspace: one for each worker, or for each task, or just one.
template <class T>
struct Scratch {
  int64_t offset = 0;
  int64_t pitch = 0;

  T* operator()(const KernelCall& call, int64_t index = 0) const {
    return reinterpret_cast<T*>(call.workspace + offset + index * pitch);
  }
};

// What a kernel is planned for, and the workspace that it has reserved so far.
template <class Device>
struct KernelRequest {
  Device& device;
  const Types& inputs;
  const Types& outputs;
  int64_t workspace_bytes = 0;

  template <class T = float>
  Scratch<T> reserve(int64_t elements, int64_t copies = 1) {
    const Scratch<T> scratch{workspace_bytes, round_up(elements * static_cast<int64_t>(sizeof(T)), kAlignment)};
    workspace_bytes += scratch.pitch * copies;
    return scratch;
  }
};

template <class Device>
class KernelTable {
 public:
  // Each is a planner, `Launch (const Op&, KernelRequest<Device>&)`, or else a kernel that needs no plan,
  // `void (const Op&, Device&, const KernelCall&)`.
  template <class... Functions>
  void add(Functions... functions) {
    (add_one(functions), ...);
  }

  Kernel plan(const Operation& op, KernelRequest<Device> request) const {
    const auto found = planners_.find(op.name());
    if (found == planners_.end()) throw Error("the backend has no kernel for '" + std::string(op.name()) + "'");
    return {found->second(op, request), request.workspace_bytes};
  }

 private:
  template <class Op>
  void add_one(Launch (*planner)(const Op&, KernelRequest<Device>&)) {
    planners_[Op::kName] = [=](const Operation& op, auto& request) { return planner(*op.as<Op>(), request); };
  }
  template <class Op>
  void add_one(void (*kernel)(const Op&, Device&, const KernelCall&)) {
    planners_[Op::kName] = [=](const Operation& op, auto& request) {
      return std::bind_front(kernel, *op.as<Op>(), std::ref(request.device));
    };
  }

  std::map<std::string_view, std::function<Launch(const Operation&, KernelRequest<Device>&)>> planners_;
};

// The planner for a class with a constructor (op, request) and run(call).
template <class Plan, class Op, class Request>
Launch planned(const Op& op, Request& request) {
  return std::bind_front(&Plan::run, std::make_shared<const Plan>(op, request));
}

}  // namespace delta
