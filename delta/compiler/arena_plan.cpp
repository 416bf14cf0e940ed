#include <algorithm>

#include "base/rounding.h"
#include "delta/compiler/passes.h"

namespace delta {
namespace {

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

// The largest first, each as low as it fits: "greedy by size" of Pisarchyk and Lee (2020).
void plan_arena(Program& program) {
  for (int device = 0; device < std::ssize(program.banks); ++device) {
    Bank& bank = program.banks[device];
    std::vector<Lifetime> lifetimes = lifetimes_on(program, device);
    std::stable_sort(lifetimes.begin(), lifetimes.end(), [](auto& a, auto& b) { return a.bytes > b.bytes; });
    std::vector<const Lifetime*> placed;
    for (Lifetime& lifetime : lifetimes) {
      lifetime.offset = lowest_free_offset(lifetime, placed);
      const auto by_offset = [](const Lifetime* a, const Lifetime* b) { return a->offset < b->offset; };
      placed.insert(std::upper_bound(placed.begin(), placed.end(), &lifetime, by_offset), &lifetime);
      for (const int index : lifetime.registers) bank.registers[index].offset = lifetime.offset;
      bank.arena_bytes = std::max(bank.arena_bytes, lifetime.offset + lifetime.bytes);
    }
  }
}

}  // namespace delta
