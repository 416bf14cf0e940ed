#include "delta/vm/parameter_store.h"

#include <fmt/core.h>

#include "base/collect.h"

namespace delta {
namespace {

template <class Entries>
auto& find_entry(Entries& entries, const std::string& name) {
  const auto found = entries.find(name);
  if (found == entries.end()) throw Error(fmt::format("the parameter '{}' has no value", name));
  return found->second;
}

}  // namespace

ParameterStore::Entry ParameterStore::make_entry(const TensorType& type) const {
  const Buffer buffer = backend_->allocate(type.bytes());
  return {buffer, {type, buffer.get()}};
}

void ParameterStore::set(const std::string& name, const TensorView& value) {
  if (!contains(name)) parameters_.emplace(name, make_entry(value.type));
  Entry& target = entry(name, value.type);
  backend_->upload(target.view.data, value.data, value.type.bytes());
  backend_->flush();
  mark_written(target);
}

Tensor ParameterStore::get(const std::string& name) const {
  return backend_->fetch(find_entry(parameters_, name).view);
}

std::vector<std::string> ParameterStore::names() const {
  return collect(parameters_, [](const auto& entry) { return entry.first; });
}

ParameterStore::Entry& ParameterStore::entry(const std::string& name, const TensorType& type) {
  Entry& found = find_entry(parameters_, name);
  if (found.view.type != type) {
    throw Error(
        fmt::format("the parameter '{}' is {}, but {} is needed", name, to_string(found.view.type), to_string(type)));
  }
  return found;
}

ParameterStore::Entry& ParameterStore::derived_entry(uint64_t key, const TensorType& type) {
  if (!derived_.contains(key)) derived_.emplace(key, make_entry(type));
  DELTA_ASSERT(derived_.at(key).view.type == type);
  return derived_.at(key);
}

}  // namespace delta
