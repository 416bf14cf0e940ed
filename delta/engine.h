// The engine's front door: compiles graphs for its devices, and keeps the programs, their arena and their parameters.
//
//   Engine engine(make_cpu_backend(threads));
//   engine.parameters().set("conv/kernel", weights.view());
//   const auto machine = engine.machine("infer 512x512", [&] { return build_graph(); });
//   machine->let("images", TensorView::of(shape, pixels));
//   engine.run(*machine, [] { return "the first tile"; });
//   use(machine->output("probabilities").floats());
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "delta/compiler/compile.h"
#include "delta/vm/tape_machine.h"

namespace delta {

class Engine;

// Says what a program is about to run on. The first line names it.
using DescribeBatch = std::function<std::string()>;

// Runs an engine's programs in its place, as a debugger does.
class Supervisor {
 public:
  virtual ~Supervisor() = default;
  // May refuse a graph before it is compiled.
  virtual void check(const Graph& graph) const = 0;
  virtual void run(Engine& engine, TapeMachine& machine, const DescribeBatch& describe) = 0;
};

// One thread at a time may use an engine and its machines.
class Engine {
 public:
  explicit Engine(std::shared_ptr<Backend> host) : Engine(Backends{std::move(host)}) {}
  explicit Engine(Backends backends) : runtime_(std::make_shared<Runtime>(std::move(backends))) {}

  ParameterStore& parameters() { return runtime_->store; }
  const ParameterStore& parameters() const { return runtime_->store; }
  const Backends& backends() const { return runtime_->backends; }
  DType precision() const { return runtime_->backends.back()->precision(); }
  std::string device_name() const { return runtime_->backends.back()->name(); }
  // Of all that train with it.
  std::string description() const;

  // A new machine, which is not kept.
  std::shared_ptr<TapeMachine> load(Graph graph, const CompileOptions& options = {});

  // The machine kept under `key`, which names all that the graph depends on: network, shape, mode and trainable set.
  // `build` is only called if there is none.
  std::shared_ptr<TapeMachine> machine(const std::string& key, const std::function<Graph()>& build);

  // Runs a machine whose inputs are bound. `describe` is only called if someone is looking.
  void run(TapeMachine& machine, const DescribeBatch& describe);
  void supervise(std::shared_ptr<Supervisor> supervisor) { supervisor_ = std::move(supervisor); }
  bool is_supervised() const { return supervisor_ != nullptr; }

  // Further engines that share the work, each on a backend of its own. Only the parameters that set_parameter() gives
  // are the same on all.
  void add_peer(Backends backends) { peers_.emplace_back(std::move(backends)); }
  // For devices that have joined no team yet.
  static Engine team_of(const std::vector<Backends>& members);
  // This one and its peers.
  int members() const { return 1 + static_cast<int>(peers_.size()); }
  Engine& member(int index) { return index == 0 ? *this : peers_.at(index - 1); }
  void set_parameter(const std::string& name, const TensorView& value);
  // Calls `work` with each member's index at once, on a thread for each, and rethrows the first failure. `on_failure`
  // is called at that moment, and must end whatever the others wait for.
  void on_each_member(const std::function<void(int)>& work, const std::function<void()>& on_failure);
  // The same for work that has sums over their team. After a failure the team is of no further use.
  void in_step(const std::function<void(int)>& work);
  // Null unless it trains with others, which are its peers or in other processes.
  Team* team() const { return runtime_->backends.back()->team(); }

  // Has all members run their kernels one by one.
  void forbid_recording();

  // The bytes that one member may use on its GPU, what its arena holds included; unset on the host.
  std::optional<int64_t> device_room();

  // An engine on the same devices, with arenas of its own and a copy of the parameters.
  Engine twin() const;

  // Gives the arenas back. They otherwise stay as large as the largest program that has run.
  void release_memory();

 private:
  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<Supervisor> supervisor_;
  std::vector<Engine> peers_;
  // The most recently used first.
  std::list<std::pair<std::string, std::shared_ptr<TapeMachine>>> machines_;
};

}  // namespace delta
