// The kernels of the sums over a team, which are the same on every backend.
#include <algorithm>
#include <utility>

#include "delta/graph/ops/team_sums.h"
#include "delta/vm/backend.h"

namespace delta {
namespace {

std::span<float> floats_on_device(const TensorView& view) {
  return {static_cast<float*>(view.data), static_cast<size_t>(view.shape().elements())};
}

// Members with other shares have compiled other programs. If their sums did not pair up, they would hang.
void meet_at_sum(Team& team, int64_t elements) {
  DELTA_ASSERT(std::ranges::count(team.gather(elements), elements) == team.size());
}

// In its first run a GPU loads code, which can block the others' calls. So nobody starts a sum before all are there,
// and nobody goes on before all have started.
Kernel start_sum(Backend& backend) {
  return {[&backend, has_run = false](const KernelCall& call) mutable {
    const std::span<float> packed = floats_on_device(call.outputs[0]);
    float* next = packed.data();
    for (const TensorView& part : call.inputs) {
      backend.copy(next, part.data, part.type.bytes());
      next += part.shape().elements();
    }
    Team& team = *backend.team();
    const bool is_first = !std::exchange(has_run, true);
    if (is_first) meet_at_sum(team, std::ssize(packed));
    team.start_sum(packed);
    if (is_first) meet_at_sum(team, std::ssize(packed));
  }};
}

Kernel finish_sum(Backend& backend) {
  return {[&backend](const KernelCall& call) {
    const std::span<float> packed = floats_on_device(call.inputs[0]);
    backend.team()->finish_sum(packed);
    const float* next = packed.data();
    for (const TensorView& part : call.outputs) {
      backend.copy(part.data, next, part.type.bytes());
      next += part.shape().elements();
    }
  }};
}

}  // namespace

Kernel team_kernel(const Operation& op, Backend& backend) {
  DELTA_ASSERT(backend.team() != nullptr);
  return op.is<ops::StartSum>() ? start_sum(backend) : finish_sum(backend);
}

}  // namespace delta
