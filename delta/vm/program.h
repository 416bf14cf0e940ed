// A compiled graph: straight-line instructions over one bank of registers per device.
#pragma once

#include <compare>
#include <memory>
#include <string>
#include <vector>

#include "delta/graph/graph.h"
#include "delta/vm/backend.h"

namespace delta {

inline constexpr int kHost = 0;

struct Register {
  int device = kHost;
  int index = 0;

  auto operator<=>(const Register&) const = default;
};

enum class Opcode {
  alloc,     // points a register at its place in the arena
  free,      // ends a register's life; its place may be used again
  load_arg,  // points a register at a bound input, or at an entry of the parameter store
  exec,      // runs a node's kernel
  let,       // hands one register's memory to another, for a kernel that works in place
  read,      // makes a register's value available as an output
  flush,     // waits for a device
  transfer,  // copies between the host and a device
};

struct Instruction {
  Opcode opcode{};
  // The node that the instruction serves.
  NodeId node = -1;
  std::vector<Register> reads;
  // An exec that has a workspace writes it last.
  std::vector<Register> writes;
  // The output of a read.
  std::string name;
};

struct RegisterInfo {
  enum class Storage { arena, input, parameter, derived };
  TensorType type;
  Storage storage = Storage::arena;
  // In the arena, in bytes.
  int64_t offset = 0;
  // Of the input or parameter.
  std::string name;
  // Of a derived value; programs that derive the same thing share it.
  uint64_t key = 0;
};

struct Bank {
  std::string device_name;
  std::vector<RegisterInfo> registers;
  int64_t arena_bytes = 0;
};

struct MemoryNeeds {
  std::string device_name;
  int64_t arena_bytes = 0;
  // Parameters, and what is derived from them.
  int64_t stored_bytes = 0;
  // Held by the caller.
  int64_t input_bytes = 0;

  int64_t total() const { return arena_bytes + stored_bytes + input_bytes; }
};

struct Program {
  Graph graph;
  // By node; empty for nodes that are not executed.
  std::vector<Kernel> kernels;
  std::vector<Bank> banks;
  // Those before `body` are the setup: they depend only on constants and on parameters that the program leaves
  // alone, and are skipped while their results are up to date.
  std::vector<Instruction> instructions;
  size_t body = 0;
  // The graph as it was given, and how many nodes were left after each pass.
  std::shared_ptr<const Graph> source;
  std::vector<std::pair<std::string_view, NodeId>> nodes_after;

  const RegisterInfo& info(Register at) const { return banks[at.device].registers[at.index]; }
  // By device.
  std::vector<MemoryNeeds> memory_needs() const;
  double flops() const;
};

}  // namespace delta
