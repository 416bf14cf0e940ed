#include "delta/vm/program.h"

#include <set>

namespace delta {

std::vector<MemoryNeeds> Program::memory_needs() const {
  using Storage = RegisterInfo::Storage;
  std::vector<MemoryNeeds> all;
  for (const Bank& bank : banks) {
    MemoryNeeds needs{bank.device_name, bank.arena_bytes};
    std::set<std::tuple<Storage, std::string, uint64_t>> counted;
    for (const RegisterInfo& held : bank.registers) {
      if (held.storage == Storage::arena || !counted.emplace(held.storage, held.name, held.key).second) continue;
      (held.storage == Storage::input ? needs.input_bytes : needs.stored_bytes) += held.type.bytes();
    }
    all.push_back(needs);
  }
  return all;
}

double Program::flops() const {
  double total = 0;
  for (const Node& node : graph.nodes()) {
    if (!node.in_setup) total += node.op.flops(graph.types(node.inputs), node.types);
  }
  return total;
}

}  // namespace delta
