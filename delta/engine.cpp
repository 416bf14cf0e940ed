#include "delta/engine.h"

#include <algorithm>

#include "delta/vm/listing.h"

namespace delta {
namespace {

// A scene needs at most nine shapes of window, or a few more when the last two rows or columns differ. Scenes of many
// sizes must not make memory grow.
constexpr size_t kMachinesKept = 32;

}  // namespace

std::shared_ptr<TapeMachine> Engine::load(Graph graph, const CompileOptions& options) {
  if (supervisor_) supervisor_->check(graph);
  return std::make_shared<TapeMachine>(compile(std::move(graph), runtime_->backends, options), runtime_);
}

std::shared_ptr<TapeMachine> Engine::machine(const std::string& key, const std::function<Graph()>& build) {
  const auto found = std::find_if(machines_.begin(), machines_.end(), [&](auto& kept) { return kept.first == key; });
  if (found != machines_.end()) {
    machines_.splice(machines_.begin(), machines_, found);
  } else {
    machines_.emplace_front(key, load(build()));
    if (machines_.size() > kMachinesKept) machines_.pop_back();
  }
  return machines_.front().second;
}

void Engine::run(TapeMachine& machine, const DescribeBatch& describe) {
  if (!machine.has_ever_run()) log_choices(machine.program());
  if (supervisor_) return supervisor_->run(*this, machine, describe);
  machine.run();
}

Engine Engine::twin() const {
  Engine copy(runtime_->backends);
  for (const std::string& name : parameters().names()) copy.parameters().set(name, parameters().get(name).view());
  return copy;
}

void Engine::release_memory() {
  for (Runtime::Arena& arena : runtime_->arenas) arena = {};
  ++runtime_->runs;
}

}  // namespace delta
