#include "workflows/benchmark/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "base/wording.h"
#include "delta/vm/listing.h"

namespace delta::ml {
namespace {

constexpr double kLeastShareShown = 0.01;

InstructionProfile describe_at(const Program& program, size_t counter) {
  const Node& node = program.graph.node(program.instructions[counter].node);
  InstructionProfile profile{.counter = counter,
                             .operation = std::string(node.op.name()),
                             .origin = to_string(node.origin),
                             .shape = node.types.empty() ? "" : to_string(node.types[0].shape),
                             .flops = cpu_flops(program.graph, node)};
  const Types inputs = program.graph.types(node.inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    profile.bytes += static_cast<double>(inputs[index].bytes() * (node.op.writes(index) ? 2 : 1));
  }
  for (const TensorType& type : node.types) profile.bytes += static_cast<double>(type.bytes());
  return profile;
}

std::string figures_of(const InstructionProfile& row, double total, const CpuPeaks& peaks) {
  return fmt::format("{:9.2f} {:5.1f}% {:8.1f} {:7.1f} {:7.0f}%  {:<22}", 1000 * row.seconds, 100 * row.seconds / total,
                     row.flops / row.seconds / 1e9, row.bytes / row.seconds / 1e9, 100 * row.share_of_limit(peaks),
                     row.operation);
}

void sort_slowest_first(std::vector<InstructionProfile>& rows) {
  std::ranges::stable_sort(rows, std::greater(), &InstructionProfile::seconds);
}

std::vector<InstructionProfile> totals_by_operation(const std::vector<InstructionProfile>& instructions) {
  std::vector<InstructionProfile> totals;
  for (const InstructionProfile& each : instructions) {
    auto total = std::ranges::find(totals, each.operation, &InstructionProfile::operation);
    if (total == totals.end()) total = totals.insert(total, {.operation = each.operation});
    total->flops += each.flops;
    total->bytes += each.bytes;
    total->seconds += each.seconds;
  }
  sort_slowest_first(totals);
  return totals;
}

}  // namespace

double InstructionProfile::share_of_limit(const CpuPeaks& peaks) const {
  return std::max(flops / peaks.flops_per_second, bytes / peaks.bytes_per_second) / seconds;
}

void Profiler::run(Engine& engine, TapeMachine& machine, const DescribeBatch&) {
  if (engine.backends().size() > 1) throw UsageError("--profile times the CPU only", "add --gpus 0");
  using Clock = std::chrono::steady_clock;
  const Program& program = machine.program();
  machine.reset();
  // An ordinary run skips the setup.
  machine.run_until(program.body);
  while (!machine.finished()) {
    const size_t counter = machine.counter();
    const Clock::time_point start = Clock::now();
    machine.step();
    const std::chrono::duration<double> taken = std::max(Clock::now() - start, Clock::duration(1));
    if (program.instructions[counter].opcode != Opcode::exec) continue;
    Record& record = records_[counter];
    if (record.seconds.empty()) record.instruction = describe_at(program, counter);
    record.seconds.push_back(taken.count());
  }
}

std::vector<InstructionProfile> Profiler::instructions() const {
  std::vector<InstructionProfile> all;
  for (const auto& [counter, record] : records_) {
    std::vector<double> seconds = record.seconds;
    std::ranges::sort(seconds);
    all.emplace_back(record.instruction).seconds = seconds[seconds.size() / 2];
  }
  sort_slowest_first(all);
  return all;
}

double total_seconds(const std::vector<InstructionProfile>& instructions) {
  double total = 0;
  for (const InstructionProfile& each : instructions) total += each.seconds;
  return total;
}

std::string profile_tables(const std::vector<InstructionProfile>& instructions, const CpuPeaks& peaks) {
  const double total = total_seconds(instructions);
  const std::string heading =
      fmt::format("{:>9} {:>6} {:>8} {:>7} {:>8}  {:<22}", "ms", "share", "GFLOP/s", "GB/s", "of limit", "operation");
  std::string text = fmt::format("Peaks: {:.0f} GFLOP/s and {:.1f} GB/s\n\n{} {:<22} instruction\n",
                                 peaks.flops_per_second / 1e9, peaks.bytes_per_second / 1e9, heading, "result");
  for (const InstructionProfile& each : instructions) {
    if (each.seconds < kLeastShareShown * total) break;
    text += fmt::format("{} {:<22} {}: {}\n", figures_of(each, total, peaks), each.shape, each.counter,
                        printable(each.origin));
  }
  text += fmt::format("\n{} instructions\n", heading);
  for (const InstructionProfile& sum : totals_by_operation(instructions)) {
    if (sum.seconds < kLeastShareShown / 10 * total) break;
    text += fmt::format("{} {}\n", figures_of(sum, total, peaks),
                        std::ranges::count(instructions, sum.operation, &InstructionProfile::operation));
  }
  return text;
}

}  // namespace delta::ml
