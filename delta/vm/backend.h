// What the compiler and the tape machine need from a device.
#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "delta/graph/graph.h"
#include "delta/tensor/tensor.h"
#include "delta/vm/team.h"

namespace delta {

struct KernelCall {
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
  std::byte* workspace = nullptr;

  float* in(size_t index) const { return static_cast<float*>(inputs[index].data); }
  float* out(size_t index = 0) const { return static_cast<float*>(outputs[index].data); }
  const int32_t* integers(size_t index) const { return static_cast<const int32_t*>(inputs[index].data); }
  // For an update: what its gate holds, or null if it is not `gated`.
  const float* gate(bool gated) const { return gated ? in(inputs.size() - 1) : nullptr; }
};

using Launch = std::function<void(const KernelCall&)>;

// One node's work, planned for its shapes. The workspace comes from the arena, and holds anything at the start.
struct Kernel {
  Launch run;
  int64_t workspace_bytes = 0;
};

// Runs kernels that a device has been shown once, again and as one.
using Recording = std::function<void()>;

// The defaults are those of a device that computes at once, in the host's memory.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  // Of the network's convolutions and what they pass on; see lower_precision().
  virtual DType precision() const { return DType::f32; }

  // Merges nodes for speed. Skipped when a program is not optimised.
  virtual void fuse(Graph&) const {}
  // Turns nodes into ones that kernel() knows.
  virtual void lower(Graph&) const {}
  // The kernel may refer to the backend.
  virtual Kernel kernel(const Operation& op, const Types& inputs, const Types& outputs) = 0;

  // Notes the kernels that `launch` starts, without running them. Throws Error if that fails, and gives null
  // if the device never records.
  virtual Recording record(const std::function<void()>& /*launch*/) { return nullptr; }

  // In bytes; unset for a device that uses the host's memory.
  virtual std::optional<int64_t> free_memory() const { return std::nullopt; }
  // Zeroed.
  virtual Buffer allocate(int64_t bytes) { return allocate_on_host(bytes); }
  // Kernels and copies run in order, but may not have ended until flush() returns.
  virtual void upload(void* device, const void* host, int64_t bytes) { std::memcpy(device, host, bytes); }
  virtual void download(void* host, const void* device, int64_t bytes) { std::memcpy(host, device, bytes); }
  virtual void copy(void* to, const void* from, int64_t bytes) { std::memcpy(to, from, bytes); }
  virtual void flush() {}
  // A hint that these bytes will be uploaded after the next flush(), unchanged. They can travel beside the kernels.
  virtual void upload_early(const void* /*host*/, int64_t /*bytes*/) {}

  // `hosts` is a team with values on the host; a device makes its own from that.
  virtual void join(std::shared_ptr<Team> hosts) { team_ = std::move(hosts); }
  // Null for one that works alone.
  Team* team() const { return team_.get(); }

  // A finished copy on the host.
  Tensor fetch(const TensorView& view) {
    Tensor result(view.type);
    download(result.view().data, view.data, view.type.bytes());
    flush();
    return result;
  }

 protected:
  std::shared_ptr<Team> team_;
};

// The host first. The last one computes.
using Backends = std::vector<std::shared_ptr<Backend>>;

// For an operation that ops::needs_team(). It is the same on every backend.
Kernel team_kernel(const Operation& op, Backend& backend);

}  // namespace delta
