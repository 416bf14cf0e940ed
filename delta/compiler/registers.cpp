// The passes that give each value a register while it lives, and each register a place in its device's arena.
#include <algorithm>
#include <optional>
#include <set>

#include "base/rounding.h"
#include "delta/compiler/passes.h"
#include "delta/graph/ops/sources.h"
#include "delta/tensor/random.h"

namespace delta {
namespace {

using Storage = RegisterInfo::Storage;

// Equal for nodes, in any graph, that compute the same from the same parameters.
std::vector<uint64_t> structural_keys(const Graph& graph) {
  std::vector<uint64_t> keys;
  for (const Node& node : graph.nodes()) {
    uint64_t key = node.in_setup ? hash_text(node.op.describe()) : 0;
    for (const Value input : node.inputs) key = combine_bits(combine_bits(key, keys[input.node]), input.output);
    keys.push_back(key);
  }
  return keys;
}

class Assembler {
 public:
  explicit Assembler(Program& program) : program_(program), graph_(program.graph), keys_(structural_keys(graph_)) {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      for (const Value input : graph_.node(id).inputs) last_use_[input] = id;
    }
    for (const auto& [name, value] : graph_.outputs()) last_use_[value] = graph_.size();
  }

  void assemble() {
    NodeId id = 0;
    for (; id < graph_.size() && graph_.node(id).in_setup; ++id) compute(id);
    // The body may run without the setup, so it loads its own arguments.
    program_.body = program_.instructions.size();
    loaded_.clear();
    for (; id < graph_.size(); ++id) compute(id);

    if (program_.banks.size() > 1 && graph_.size() > 0) emit({Opcode::flush, graph_.size() - 1});
    for (const auto& [name, value] : graph_.outputs()) emit({Opcode::read, value.node, {use(value)}, {}, name});
  }

 private:
  void emit(Instruction instruction) { program_.instructions.push_back(std::move(instruction)); }

  Register new_register(int device, RegisterInfo info) {
    auto& bank = program_.banks[device].registers;
    bank.push_back(std::move(info));
    return {device, static_cast<int>(bank.size()) - 1};
  }

  NodeId last_use(Value value) const { return last_use_.contains(value) ? last_use_.at(value) : value.node; }
  bool in_arena(Register at) const { return program_.info(at).storage == Storage::arena; }

  RegisterInfo describe(Value value) const {
    const Node& node = graph_.node(value.node);
    const TensorType type = graph_.type(value);
    if (const auto* input = node.op.as<ops::Input>()) return {type, Storage::input, 0, input->name};
    if (const auto* parameter = node.op.as<ops::Parameter>()) return {type, Storage::parameter, 0, parameter->name};
    const NodeId last = last_use(value);
    if (node.in_setup && (last == graph_.size() || !graph_.node(last).in_setup)) {
      return {type, Storage::derived, 0, {}, combine_bits(keys_[value.node], value.output)};
    }
    return {type};
  }

  // Arguments are loaded where they are first needed.
  Register use(Value value) {
    const Register at = registers_.at(value);
    if (!in_arena(at) && loaded_.insert(at).second) emit({Opcode::load_arg, value.node, {}, {at}});
    return at;
  }

  std::optional<Register> overwritable_input(NodeId id) const {
    const Node& node = graph_.node(id);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value input = node.inputs[i];
      const bool used_once = std::count(node.inputs.begin(), node.inputs.end(), input) == 1;
      if (node.op.may_overwrite(i) && used_once && last_use(input) == id && in_arena(registers_.at(input)) &&
          graph_.type(input).bytes() == node.types[0].bytes()) {
        return registers_.at(input);
      }
    }
    return std::nullopt;
  }

  void prepare_output(Value value) {
    const Register at = registers_.at(value);
    if (!in_arena(at)) {
      use(value);
    } else if (const auto donor = value.output == 0 ? overwritable_input(value.node) : std::nullopt) {
      emit({Opcode::let, value.node, {*donor}, {at}});
    } else {
      emit({Opcode::alloc, value.node, {}, {at}});
    }
  }

  void compute(NodeId id) {
    const Node& node = graph_.node(id);
    const std::vector<Value> results = graph_.values_of(id);
    for (const Value result : results) registers_[result] = new_register(node.device, describe(result));
    if (node.op.is<ops::Input>() || node.op.is<ops::Parameter>()) return;

    Instruction work{node.op.is<ops::Transfer>() ? Opcode::transfer : Opcode::exec, id};
    std::set<Register> ending;
    for (const Value input : node.inputs) {
      work.reads.push_back(use(input));
      if (last_use(input) == id) ending.insert(work.reads.back());
    }
    for (const Value result : results) {
      prepare_output(result);
      work.writes.push_back(registers_.at(result));
      if (last_use(result) == id) ending.insert(work.writes.back());
    }
    if (const int64_t bytes = program_.kernels[id].workspace_bytes; bytes > 0) {
      work.writes.push_back(new_register(node.device, {{{ceil_div(bytes, sizeof(float))}}}));
      emit({Opcode::alloc, id, {}, {work.writes.back()}});
      ending.insert(work.writes.back());
    }
    emit(std::move(work));
    for (const Register at : ending) {
      if (in_arena(at)) emit({Opcode::free, id, {at}});
    }
  }

  Program& program_;
  const Graph& graph_;
  std::vector<uint64_t> keys_;
  std::map<Value, NodeId> last_use_;
  std::map<Value, Register> registers_;
  std::set<Register> loaded_;
};

// Memory that one register allocates, and others may take over.
struct Lifetime {
  int64_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
  int holders = 0;
  std::vector<int> registers;
  int64_t offset = 0;
};

std::vector<Lifetime> lifetimes_on(const Program& program, int device) {
  std::vector<Lifetime> lifetimes;
  std::map<Register, size_t> lifetime_of;
  for (size_t counter = 0; counter < program.instructions.size(); ++counter) {
    const auto& [opcode, node, reads, writes, name] = program.instructions[counter];
    if (opcode == Opcode::free && reads[0].device == device) {
      Lifetime& lifetime = lifetimes[lifetime_of.at(reads[0])];
      if (--lifetime.holders == 0) lifetime.last = counter;
    }
    if ((opcode != Opcode::alloc && opcode != Opcode::let) || writes[0].device != device) continue;
    if (opcode == Opcode::alloc) {
      const int64_t bytes = round_up(program.info(writes[0]).type.bytes(), kAlignment);
      lifetimes.push_back({bytes, counter, program.instructions.size()});
    }
    const size_t index = opcode == Opcode::alloc ? lifetimes.size() - 1 : lifetime_of.at(reads[0]);
    lifetime_of[writes[0]] = index;
    lifetimes[index].registers.push_back(writes[0].index);
    ++lifetimes[index].holders;
  }
  return lifetimes;
}

// `placed` is sorted by offset.
int64_t lowest_free_offset(const Lifetime& wanted, const std::vector<const Lifetime*>& placed) {
  int64_t offset = 0;
  for (const Lifetime* other : placed) {
    if (other->last < wanted.first || other->first > wanted.last) continue;
    if (other->offset >= offset + wanted.bytes) break;
    offset = std::max(offset, other->offset + other->bytes);
  }
  return offset;
}

}  // namespace

void assign_registers(Program& program) { Assembler(program).assemble(); }

// The largest first, each as low as it fits: "greedy by size" of Pisarchyk and Lee (2020).
void plan_arena(Program& program) {
  for (int device = 0; device < std::ssize(program.banks); ++device) {
    Bank& bank = program.banks[device];
    std::vector<Lifetime> lifetimes = lifetimes_on(program, device);
    std::stable_sort(lifetimes.begin(), lifetimes.end(), [](auto& a, auto& b) { return a.bytes > b.bytes; });
    std::vector<const Lifetime*> placed;
    for (Lifetime& lifetime : lifetimes) {
      lifetime.offset = lowest_free_offset(lifetime, placed);
      placed.insert(std::ranges::upper_bound(placed, lifetime.offset, {}, &Lifetime::offset), &lifetime);
      for (const int index : lifetime.registers) bank.registers[index].offset = lifetime.offset;
      bank.arena_bytes = std::max(bank.arena_bytes, lifetime.offset + lifetime.bytes);
    }
  }
}

}  // namespace delta
