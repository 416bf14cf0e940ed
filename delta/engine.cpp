#include "delta/engine.h"

#include <algorithm>
#include <mutex>
#include <thread>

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

std::string Engine::description() const {
  if (team() != nullptr && peers_.empty()) return std::to_string(team()->size()) + " ranks on " + device_name();
  std::string names = device_name();
  for (const Engine& peer : peers_) names += " + " + peer.device_name();
  return names;
}

void Engine::set_parameter(const std::string& name, const TensorView& value) {
  for (int index = 0; index < members(); ++index) member(index).parameters().set(name, value);
}

void Engine::on_each_member(const std::function<void(int)>& work, const std::function<void()>& on_failure) {
  if (peers_.empty()) return work(0);
  std::once_flag once;
  std::exception_ptr failure;
  const auto attempt = [&](const std::function<void()>& action) {
    try {
      action();
    } catch (...) {
      std::call_once(once, [&] {
        failure = std::current_exception();
        on_failure();
      });
    }
  };
  std::vector<std::jthread> threads;
  attempt([&] {
    for (int index = 1; index < members(); ++index) threads.emplace_back(attempt, [&work, index] { work(index); });
    work(0);
  });
  threads.clear();
  if (failure) std::rethrow_exception(failure);
}

void Engine::in_step(const std::function<void(int)>& work) {
  on_each_member(work, [this] {
    for (int index = 0; index < members(); ++index) member(index).team()->abandon();
  });
}

Engine Engine::team_of(const std::vector<Backends>& members) {
  Engine engine(members.front());
  for (const std::shared_ptr<Team>& team : make_thread_team(static_cast<int>(members.size()))) {
    members[team->member()].back()->join(team);
    if (team->member() > 0) engine.add_peer(members[team->member()]);
  }
  return engine;
}

void Engine::forbid_recording() {
  for (int index = 0; index < members(); ++index) member(index).runtime_->may_record = false;
}

std::optional<int64_t> Engine::device_room() {
  std::optional<int64_t> least;
  for (int index = 0; index < members(); ++index) {
    const Runtime& runtime = *member(index).runtime_;
    const std::optional<int64_t> free = runtime.backends.back()->free_memory();
    if (!free) continue;
    int sharing = 0;
    for (int other = 0; other < members(); ++other) {
      sharing += member(other).device_name() == member(index).device_name() ? 1 : 0;
    }
    // A tenth is left for what the libraries load.
    least = std::min(least.value_or(INT64_MAX), *free / 10 * 9 / sharing + runtime.arenas.back().bytes);
  }
  return least;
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
