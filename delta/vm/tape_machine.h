// Runs a Program. After the first run nothing is allocated, unless a watch is on.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "delta/vm/parameter_store.h"
#include "delta/vm/program.h"
#include "delta/vm/watches.h"

namespace delta {

// What all programs of one engine share: the devices with their arenas, and the parameter store.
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

class TapeMachine {
 public:
  // Allocates nothing large, so memory_needs() can be asked first.
  TapeMachine(Program program, std::shared_ptr<Runtime> runtime);

  const Program& program() const { return program_; }
  std::vector<MemoryNeeds> memory_needs() const { return program_.memory_needs(); }

  // False also for an input that was declared, but that nothing needs. Binding such a one does nothing.
  bool needs_input(std::string_view name) const { return inputs_.contains(name); }
  // Binds an input to the caller's memory, which must last as long as it is used.
  void let(std::string_view name, const TensorView& value);
  // Says what the input will be bound to in the run after the coming one. That memory must not change meanwhile.
  void foretell(std::string_view name, const TensorView& value);
  // Binds an input to a copy.
  void set(std::string_view name, const TensorView& value);
  void set(std::string_view name, double scalar);
  std::map<std::string, TensorView> bound_inputs() const;

  // From the start to the end.
  // From the second time on, a device may record its kernels and replay them.
  void run();
  // These go on from the counter. After an error the counter stays at the instruction that failed.
  void step() { run_until(counter_ + 1); }
  void run_until(size_t end);
  void resume() { run_until(program_.instructions.size()); }
  // Back to the start. Inputs stay bound.
  void reset();
  bool has_ever_run() const { return attached_; }
  bool is_replayed() const { return recording_ != nullptr; }
  size_t counter() const { return counter_; }
  bool finished() const { return counter_ == program_.instructions.size(); }

  // The view is on the host, and lasts until any program of the same engine starts.
  const TensorView& output(std::string_view name) const;
  // A copy of what a register holds now.
  Tensor peek(Register at) const;

  void watch(Watches watches) { watches_ = std::move(watches); }

 private:
  using Entry = ParameterStore::Entry;
  struct Binding {
    TensorView view;
    Tensor copy;
    const void* foretold = nullptr;
  };
  struct Slot {
    TensorView view;
    // Where load-arg finds the register's memory.
    const TensorView* argument = nullptr;
    Entry* entry = nullptr;
  };

  Binding* binding(std::string_view name, const TensorType& type);
  void attach_to_store();
  void begin();
  bool setup_is_current() const;
  void require_own_arena() const;
  bool holds_for_any_member(bool condition);
  void record_device_part();
  void run_device_part();
  void execute(const Instruction& instruction);
  void run_kernel(const Instruction& instruction);
  void execute_watched(const Instruction& instruction);
  std::string place() const;
  Slot& slot(Register where) { return registers_[where.device][where.index]; }
  TensorView& at(Register where) { return slot(where).view; }

  // First, since the kernels refer to its backends.
  std::shared_ptr<Runtime> runtime_;
  Program program_;
  std::vector<std::vector<Slot>> registers_;
  std::map<std::string, Binding, std::less<>> inputs_;
  std::map<std::string, TensorView, std::less<>> outputs_;
  std::vector<const Entry*> setup_sources_;
  std::vector<const Entry*> setup_results_;
  std::vector<TensorView> operands_;
  Watches watches_;
  // Null unless the program has sums over a team.
  Team* team_ = nullptr;
  // The instructions between the transfers, the recording of their kernels, and the arena that it points into.
  size_t device_begin_ = 0;
  size_t device_end_ = 0;
  Recording recording_;
  const std::byte* recorded_arena_ = nullptr;
  bool has_warmed_up_ = false;
  bool skips_kernels_ = false;
  size_t counter_ = 0;
  int64_t run_ = -1;
  bool attached_ = false;
};

}  // namespace delta
