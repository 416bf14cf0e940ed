#include "delta/backends/cpu/conv/sharing.h"

namespace delta::cpu {
namespace {

// Enough for a large machine, and few enough that adding up their statistics takes no time.
constexpr int64_t kMostUnits = 512;

}  // namespace

Division summing_units(int64_t items) { return {items, ceil_div(items, kMostUnits)}; }

std::vector<ConvTask> conv_tasks(const Division& units, const std::vector<Blocks>& runs, int threads) {
  int64_t blocks = 0;
  for (const Blocks run : runs) blocks += std::ssize(run);
  const int64_t slices_wanted = std::min(blocks, ceil_div(threads, units.tasks()));
  std::vector<Blocks> groups;
  for (const Blocks run : runs) {
    for (const Blocks group : in_groups(run, std::min(kMostGroupBlocks, blocks / slices_wanted)))
      groups.push_back(group);
  }

  const int64_t slices = std::min(slices_wanted, std::ssize(groups));
  const auto slice_start = [&](int64_t slice) { return groups.begin() + slice * std::ssize(groups) / slices; };
  std::vector<ConvTask> tasks;
  for (int64_t first = 0; first < units.tasks();) {
    const int64_t end = first + ceil_div(units.tasks() - first, int64_t{3} * threads);
    for (int64_t slice = 0; slice < slices; ++slice) {
      tasks.push_back({units.first(first), units.end(end - 1), {slice_start(slice), slice_start(slice + 1)}});
    }
    first = end;
  }
  return tasks;
}

}  // namespace delta::cpu
