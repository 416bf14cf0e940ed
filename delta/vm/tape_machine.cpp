#include "delta/vm/tape_machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/log.h"
#include "base/wording.h"
#include "delta/graph/ops/team_sums.h"
#include "delta/vm/listing.h"

namespace delta {

using Storage = RegisterInfo::Storage;

TapeMachine::TapeMachine(Program program, std::shared_ptr<Runtime> runtime)
    : runtime_(std::move(runtime)), program_(std::move(program)) {
  DELTA_ASSERT(program_.banks.size() == runtime_->backends.size());
  for (const Bank& bank : program_.banks) {
    auto& slots = registers_.emplace_back();
    for (const RegisterInfo& info : bank.registers) {
      slots.push_back({{info.type}});
      if (info.storage != Storage::input) continue;
      slots.back().argument = &inputs_.try_emplace(info.name, Binding{{info.type}}).first->second.view;
      DELTA_ASSERT(slots.back().argument->type == info.type);
    }
  }
  for (const Instruction& instruction : program_.instructions) {
    operands_.resize(std::max(operands_.size(), instruction.reads.size() + instruction.writes.size()));
    if (instruction.opcode == Opcode::read) outputs_[instruction.name] = {};
  }
  if (std::ranges::any_of(program_.graph.nodes(), ops::needs_team, &Node::op))
    team_ = runtime_->backends.back()->team();
  device_begin_ = device_end_ = program_.body;
  for (size_t counter = program_.body; counter < program_.instructions.size(); ++counter) {
    const Instruction& instruction = program_.instructions[counter];
    if (instruction.opcode == Opcode::exec) device_end_ = counter + 1;
    if (instruction.opcode == Opcode::transfer && instruction.writes[0].device != kHost) device_begin_ = counter + 1;
  }
}

TapeMachine::Binding* TapeMachine::binding(std::string_view name, const TensorType& type) {
  const auto found = inputs_.find(name);
  if (found == inputs_.end()) return nullptr;
  if (found->second.view.type != type) {
    throw Error(fmt::format("the input '{}' must be {}, but is given {}", name, to_string(found->second.view.type),
                            to_string(type)));
  }
  return &found->second;
}

void TapeMachine::let(std::string_view name, const TensorView& value) {
  if (Binding* input = binding(name, value.type)) input->view = value;
}

void TapeMachine::foretell(std::string_view name, const TensorView& value) {
  if (Binding* input = binding(name, value.type)) input->foretold = value.data;
}

void TapeMachine::set(std::string_view name, const TensorView& value) {
  Binding* input = binding(name, value.type);
  if (input == nullptr) return;
  if (input->copy.view().data == nullptr) input->copy = Tensor(value.type);
  input->view = input->copy.view();
  std::memcpy(input->view.data, value.data, value.type.bytes());
}

void TapeMachine::set(std::string_view name, double scalar) {
  const auto found = inputs_.find(name);
  if (found == inputs_.end()) return;
  alignas(double) std::byte storage[sizeof(double)];
  const TensorView value{{{}, found->second.view.type.dtype}, storage};
  value.assign({&scalar, 1});
  set(name, value);
}

std::map<std::string, TensorView> TapeMachine::bound_inputs() const {
  std::map<std::string, TensorView> bound;
  for (const auto& [name, input] : inputs_) {
    if (input.view.data != nullptr) bound[name] = input.view;
  }
  return bound;
}

void TapeMachine::attach_to_store() {
  setup_sources_.clear();
  setup_results_.clear();
  for (size_t counter = 0; counter < program_.instructions.size(); ++counter) {
    const Instruction& instruction = program_.instructions[counter];
    if (instruction.opcode != Opcode::load_arg) continue;
    const RegisterInfo& info = program_.info(instruction.writes[0]);
    if (info.storage == Storage::input) continue;
    const bool derived = info.storage == Storage::derived;
    ParameterStore& store = runtime_->store;
    Entry& entry = derived ? store.derived_entry(info.key, info.type) : store.entry(info.name, info.type);
    slot(instruction.writes[0]) = {{info.type}, &entry.view, &entry};
    if (counter < program_.body) (derived ? setup_results_ : setup_sources_).push_back(&entry);
  }
  attached_ = true;
}

void TapeMachine::begin() {
  if (!attached_) attach_to_store();
  for (size_t device = 0; device < program_.banks.size(); ++device) {
    Runtime::Arena& arena = runtime_->arenas[device];
    const int64_t needed = program_.banks[device].arena_bytes;
    if (arena.bytes >= needed) continue;
    runtime_->backends.back()->flush();  // an abandoned run may still be copying into it
    arena = {};                          // first, so that the old and the new are never held together
    arena = {runtime_->backends[device]->allocate(needed), needed};
  }
  run_ = ++runtime_->runs;
}

bool TapeMachine::setup_is_current() const {
  int64_t changed_at = 0;
  for (const Entry* source : setup_sources_) changed_at = std::max(changed_at, source->written_at);
  return std::ranges::all_of(setup_results_, [&](const Entry* result) { return result->written_at > changed_at; });
}

void TapeMachine::require_own_arena() const {
  if (run_ != runtime_->runs) throw Error("this program's values are gone: it has not run, or another has run since");
}

void TapeMachine::reset() {
  counter_ = 0;
  skips_kernels_ = false;
  run_ = -1;
  for (auto& bank : registers_) {
    for (Slot& held : bank) held.view.data = nullptr;
  }
  for (auto& [name, view] : outputs_) view.data = nullptr;
}

void TapeMachine::run() {
  reset();
  begin();
  // A watch should see the setup too.
  if (!watches_.any() && setup_is_current()) counter_ = program_.body;
  if (!watches_.any() && program_.banks.size() > 1 && device_begin_ < device_end_) run_device_part();
  run_until(device_end_);
  for (auto& [name, input] : inputs_) {
    const void* next = std::exchange(input.foretold, nullptr);
    if (next != nullptr) runtime_->backends.back()->upload_early(next, input.view.type.bytes());
  }
  resume();
}

bool TapeMachine::holds_for_any_member(bool condition) {
  return team_ == nullptr ? condition : std::ranges::max(team_->gather(condition ? 1 : 0)) > 0;
}

// NCCL needs all members to record together, and all or none of them to replay.
void TapeMachine::record_device_part() {
  recording_ = nullptr;
  const auto registers = registers_;
  try {
    recording_ = runtime_->backends.back()->record([&] { run_until(device_end_); });
  } catch (const Error& error) {
    log::verbose(fmt::format("this program runs kernel by kernel, which is slower: {}", error.what()));
  }
  registers_ = registers;
  counter_ = device_begin_;
  if (holds_for_any_member(recording_ == nullptr)) recording_ = nullptr;
}

void TapeMachine::run_device_part() {
  run_until(device_begin_);
  const std::byte* arena = runtime_->arenas.back().memory.get();
  // Waiting here for the team also keeps one member's allocations apart from another's sums, which could deadlock.
  const bool has_moved = holds_for_any_member(recorded_arena_ != arena);
  // The first run is an ordinary one, since libraries then load what cannot be loaded while recording.
  if (!std::exchange(has_warmed_up_, true)) return;
  recorded_arena_ = arena;
  if (has_moved && runtime_->may_record) record_device_part();
  if (recording_ == nullptr) return;
  recording_();
  // The registers and the store's clock must still follow.
  skips_kernels_ = true;
  run_until(device_end_);
  skips_kernels_ = false;
}

void TapeMachine::run_until(size_t end) {
  if (counter_ == 0 && run_ != runtime_->runs) begin();
  require_own_arena();
  end = std::min(end, program_.instructions.size());
  try {
    if (watches_.any()) {
      for (; counter_ < end; ++counter_) execute_watched(program_.instructions[counter_]);
    } else {
      for (; counter_ < end; ++counter_) execute(program_.instructions[counter_]);
    }
  } catch (const WatchFault&) {
    throw;
  } catch (const Abandoned&) {
    throw;
  } catch (const Error& error) {
    throw error.at(place());
  }
}

std::string TapeMachine::place() const {
  return fmt::format("at instruction {} ({}) of {}", counter_, describe_instruction(program_, counter_),
                     to_string(program_.graph.node(program_.instructions[counter_].node).origin));
}

void TapeMachine::execute(const Instruction& instruction) {
  const Register from = instruction.reads.empty() ? Register{} : instruction.reads[0];
  const Register to = instruction.writes.empty() ? Register{} : instruction.writes[0];
  Backend& computer = *runtime_->backends.back();
  switch (instruction.opcode) {
    case Opcode::alloc: at(to).data = runtime_->arenas[to.device].memory.get() + program_.info(to).offset; break;
    case Opcode::free: at(from).data = nullptr; break;
    case Opcode::load_arg:
      at(to).data = slot(to).argument->data;
      if (at(to).data == nullptr) throw Error("the input is not bound");
      break;
    case Opcode::exec: run_kernel(instruction); break;
    case Opcode::let: at(to).data = at(from).data; break;
    case Opcode::read: outputs_.find(instruction.name)->second = at(from); break;
    case Opcode::flush: computer.flush(); break;
    case Opcode::transfer:
      if (to.device == kHost) {
        computer.download(at(to).data, at(from).data, at(to).type.bytes());
      } else {
        computer.upload(at(to).data, at(from).data, at(to).type.bytes());
      }
      break;
  }
}

void TapeMachine::run_kernel(const Instruction& instruction) {
  const Node& node = program_.graph.node(instruction.node);
  const Kernel& kernel = program_.kernels[instruction.node];
  TensorView* next = operands_.data();
  for (const Register read : instruction.reads) *next++ = at(read);
  for (const Register written : instruction.writes) *next++ = at(written);
  const std::span<const TensorView> operands(operands_.data(), next);
  if (!skips_kernels_)
    kernel.run({operands.first(instruction.reads.size()), operands.subspan(instruction.reads.size(), node.types.size()),
                kernel.workspace_bytes > 0 ? static_cast<std::byte*>(operands.back().data) : nullptr});

  if (team_ != nullptr) team_->advance_sums();

  for (const Register written : instruction.writes) {
    if (Entry* derived = slot(written).entry) runtime_->store.mark_written(*derived);
  }
  for (size_t i = 0; node.op.writes(i); ++i) runtime_->store.mark_written(*slot(instruction.reads[i]).entry);
}

void TapeMachine::execute_watched(const Instruction& instruction) {
  execute(instruction);
  const Node& node = program_.graph.node(instruction.node);
  // A derived register is loaded before it is computed, and is checked when it is.
  const bool loads =
      instruction.opcode == Opcode::load_arg && program_.info(instruction.writes[0]).storage != Storage::derived;
  if (!loads && instruction.opcode != Opcode::exec && instruction.opcode != Opcode::transfer) return;
  const bool selected = std::ranges::count(watches_.traces, node.origin.phase) > 0;
  if (!selected && !watches_.nan && !watches_.infinity) return;

  std::vector<Tensor> values;
  for (size_t i = 0; i < node.types.size(); ++i) values.push_back(peek(instruction.writes[i]));
  for (size_t i = 0; node.op.writes(i); ++i) values.push_back(peek(instruction.reads[i]));
  if (selected) watches_.report({counter_, instruction, node, values});
  for (const Tensor& value : values) {
    if (const auto fault = watches_.fault_in(value)) throw WatchFault(place(), *fault);
  }
}

const TensorView& TapeMachine::output(std::string_view name) const {
  const auto found = outputs_.find(name);
  if (found == outputs_.end()) {
    std::vector<std::string> names;
    for (const auto& [known, view] : outputs_) names.push_back(known);
    throw Error(fmt::format("the program has no output '{}'", name), suggest_name(name, names));
  }
  require_own_arena();
  if (found->second.data == nullptr) throw Error(fmt::format("the output '{}' has not been computed yet", name));
  return found->second;
}

Tensor TapeMachine::peek(Register where) const {
  require_own_arena();
  const TensorView& view = registers_.at(where.device).at(where.index).view;
  if (view.data == nullptr) throw Error(fmt::format("the register {} holds nothing now", to_string(where)));
  // A transfer to the host may be under way.
  runtime_->backends.back()->flush();
  return runtime_->backends[where.device]->fetch(view);
}

}  // namespace delta
