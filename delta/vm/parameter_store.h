// Named tensors that outlive a run of a program: weights, statistics and optimizer slots, and what programs derive
// from them once, such as packed filters. They live on the device that computes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "delta/vm/backend.h"

namespace delta {

class ParameterStore {
 public:
  // Entries never move, so machines keep pointers to them.
  struct Entry {
    Buffer buffer;
    TensorView view;
    // On the store's own clock; 0 for never.
    int64_t written_at = 0;
  };

  explicit ParameterStore(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}

  // Copies in. A parameter keeps the type that it was first given.
  void set(const std::string& name, const TensorView& value);
  // Copies out.
  Tensor get(const std::string& name) const;
  bool contains(const std::string& name) const { return parameters_.contains(name); }
  // Sorted.
  std::vector<std::string> names() const;

  // For the tape machine.
  Entry& entry(const std::string& name, const TensorType& type);
  Entry& derived_entry(uint64_t key, const TensorType& type);
  void mark_written(Entry& entry) { entry.written_at = ++clock_; }

 private:
  Entry make_entry(const TensorType& type) const;

  std::shared_ptr<Backend> backend_;
  std::map<std::string, Entry> parameters_;
  std::map<uint64_t, Entry> derived_;
  int64_t clock_ = 0;
};

}  // namespace delta
