#include "delta/vm/listing.h"

#include <fmt/core.h>

#include <array>
#include <set>

#include "base/collect.h"
#include "base/log.h"
#include "base/wording.h"

namespace delta {
namespace {

std::string register_list(const std::vector<Register>& registers) {
  return join(collect(registers, [](Register at) { return to_string(at); }), " ");
}

std::string source_of(const RegisterInfo& info) {
  if (info.storage == RegisterInfo::Storage::derived) return "derived value";
  return fmt::format("{} '{}'", info.storage == RegisterInfo::Storage::input ? "input" : "parameter", info.name);
}

std::string operands(const Program& program, const Instruction& instruction) {
  const std::string reads = register_list(instruction.reads);
  const std::string writes = register_list(instruction.writes);
  const RegisterInfo target = writes.empty() ? RegisterInfo{} : program.info(instruction.writes[0]);
  switch (instruction.opcode) {
    case Opcode::alloc:
      return fmt::format(
          "{} {}{}", writes, to_string(target.type),
          program.banks[instruction.writes[0].device].arena_bytes > 0 ? fmt::format(" at {}", target.offset) : "");
    case Opcode::load_arg: return fmt::format("{} {} <- {}", writes, to_string(target.type), source_of(target));
    case Opcode::exec:
      return fmt::format("{}{}{} ({})", writes, writes.empty() ? "" : " <- ",
                         program.graph.node(instruction.node).op.describe(), reads);
    case Opcode::let:
    case Opcode::transfer: return fmt::format("{} <- {}", writes, reads);
    case Opcode::read: return fmt::format("'{}' <- {}", instruction.name, reads);
    case Opcode::flush: return program.banks.back().device_name;
    case Opcode::free: break;
  }
  return reads;
}

}  // namespace

std::string to_string(Register at) { return fmt::format("{}{}", at.device == kHost ? 'h' : 'd', at.index); }

std::string to_string(const Origin& origin) {
  if (origin.layers.empty()) return std::string(to_string(origin.phase));
  return fmt::format("{} '{}', {}", origin.layers.size() == 1 ? "layer" : "layers", join(origin.layers, "', '"),
                     origin.is_recomputed ? "recomputed" : to_string(origin.phase));
}

std::string describe_instruction(const Program& program, size_t counter) {
  constexpr std::array kOpcodes = {"alloc", "free", "load-arg", "exec", "let", "read", "flush", "transfer"};
  const Instruction& instruction = program.instructions.at(counter);
  return fmt::format("{} {}", kOpcodes[static_cast<size_t>(instruction.opcode)], operands(program, instruction));
}

std::string listing_line(const Program& program, size_t counter) {
  const NodeId node = program.instructions[counter].node;
  return fmt::format("{:6}  {:<60}  ; node {}, {}", counter, describe_instruction(program, counter), node,
                     to_string(program.graph.node(node).origin));
}

std::string listing(const Program& program) {
  std::string text;
  for (size_t counter = 0; counter < program.instructions.size(); ++counter) {
    if (counter == program.body) text += "body:\n";
    if (counter == 0 && program.body > 0) text += "setup:\n";
    text += listing_line(program, counter) + "\n";
  }
  return text;
}

std::string describe_program(const Program& program) {
  std::string text = count_of(std::ssize(program.instructions), "instruction");
  text += fmt::format(", {:.3g} GFLOP", program.flops() / 1e9);
  for (const MemoryNeeds& needs : program.memory_needs()) {
    text += fmt::format(", {} on {}", format_bytes(static_cast<double>(needs.total())), needs.device_name);
  }
  return text;
}

void log_choices(const Program& program) {
  if (log::enabled(log::Level::verbose)) log::verbose("compiled a program of " + describe_program(program));
  if (!log::enabled(log::Level::debug)) return;
  std::string text = fmt::format("  {} nodes at first", program.source->size());
  for (const auto& [pass, nodes] : program.nodes_after) text += fmt::format(", {} after {}", nodes, pass);
  std::set<std::string_view> given;
  for (const Node& node : program.source->nodes()) given.insert(node.op.name());
  for (const Node& node : program.graph.nodes()) {
    if (node.in_setup || given.contains(node.op.name())) continue;
    text += fmt::format("\n  {}: {}", to_string(node.origin), node.op.describe());
  }
  log::debug(text);
}

}  // namespace delta
