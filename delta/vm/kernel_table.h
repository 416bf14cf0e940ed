// A backend's kernel planners, by operation.
#pragma once

#include <map>

#include "delta/vm/backend.h"

namespace delta {

// A planner takes an operation, and a Request with whatever else the backend plans from.
template <class Request>
class PlannerTable {
 public:
  template <class... Ops>
  void add(Kernel (*... planners)(const Ops&, const Request&)) {
    (add_one(planners), ...);
  }

  Kernel plan(const Operation& op, const Request& request) const {
    const auto found = planners_.find(op.name());
    if (found == planners_.end()) throw Error("the backend has no kernel for '" + std::string(op.name()) + "'");
    return found->second(op, request);
  }

 private:
  template <class Op>
  void add_one(Kernel (*planner)(const Op&, const Request&)) {
    planners_[Op::kName] = [planner](const Operation& op, const Request& request) {
      return planner(*op.as<Op>(), request);
    };
  }

  std::map<std::string_view, std::function<Kernel(const Operation&, const Request&)>> planners_;
};

}  // namespace delta
