// A benchmark's result as text and as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/wording.h"
#include "config/json.h"
#include "workflows/benchmark/benchmark.h"

namespace delta::ml {
namespace {

using Json = config::Value;

constexpr double kLeastShareShown = 0.01;

std::string figures_of(const InstructionProfile& row, const BenchmarkResult& result) {
  // What the tighter of the machine's two peaks would allow.
  const double least_seconds =
      std::max(row.flops / result.peaks.flops_per_second, row.bytes / result.peaks.bytes_per_second);
  return fmt::format("{:9.2f} {:5.1f}% {:8.1f} {:7.1f} {:7.0f}%  {:<22}", 1000 * row.seconds,
                     100 * row.seconds / result.seconds, row.flops / row.seconds / 1e9, row.bytes / row.seconds / 1e9,
                     100 * least_seconds / row.seconds, row.operation);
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
  std::ranges::stable_sort(totals, std::greater(), &InstructionProfile::seconds);
  return totals;
}

// The slow instructions, and then the totals of each operation.
std::string profile_tables(const BenchmarkResult& result) {
  const std::string heading =
      fmt::format("{:>9} {:>6} {:>8} {:>7} {:>8}  {:<22}", "ms", "share", "GFLOP/s", "GB/s", "of limit", "operation");
  std::string text =
      fmt::format("Peaks: {:.0f} GFLOP/s and {:.1f} GB/s\n\n{} {:<22} instruction\n",
                  result.peaks.flops_per_second / 1e9, result.peaks.bytes_per_second / 1e9, heading, "result");
  for (const InstructionProfile& each : result.profile) {
    if (each.seconds < kLeastShareShown * result.seconds) break;
    text +=
        fmt::format("{} {:<22} {}: {}\n", figures_of(each, result), each.shape, each.counter, printable(each.origin));
  }
  text += fmt::format("\n{} instructions\n", heading);
  for (const InstructionProfile& sum : totals_by_operation(result.profile)) {
    if (sum.seconds < kLeastShareShown / 10 * result.seconds) break;
    text += fmt::format("{} {}\n", figures_of(sum, result),
                        std::ranges::count(result.profile, sum.operation, &InstructionProfile::operation));
  }
  return text;
}

Json instruction_fields(const InstructionProfile& each) {
  return Json::map({{"instruction", static_cast<int64_t>(each.counter)},
                    {"operation", each.operation},
                    {"origin", each.origin},
                    {"seconds", each.seconds},
                    {"flops", each.flops},
                    {"bytes", each.bytes}});
}

}  // namespace

std::string report_text(const BenchmarkResult& result) {
  std::string text = fmt::format("{} {}: {:.3f} Mpx/s on {} ({} of {} in {:.1f} ms; peak memory {})\n", result.network,
                                 result.trains ? "train" : "infer", result.megapixels_per_second(), result.device,
                                 count_of(result.images.batch(), "tile"), to_string(result.images.extent()),
                                 1000 * result.seconds, format_bytes(static_cast<double>(result.peak_memory)));
  if (result.sums > 0) {
    text += fmt::format("A step has {} over the devices, of {} in all\n", count_of(result.sums, "sum"),
                        format_bytes(static_cast<double>(result.summed_bytes)));
  }
  return result.profile.empty() ? text : text + profile_tables(result);
}

Json report_fields(const BenchmarkResult& result) {
  Json fields = Json::map({{"job", result.trains ? "train" : "infer"},
                           {"network", std::filesystem::path(result.network).stem().string()},
                           {"device", result.device},
                           {"threads", result.threads},
                           {"megapixels_per_second", result.megapixels_per_second()},
                           {"peak_rss_mb", result.peak_memory >> 20}});
  if (result.ranks > 0) fields["ranks"] = result.ranks;
  if (result.sums > 0) fields["exchange"] = Json::map({{"sums", result.sums}, {"bytes", result.summed_bytes}});
  if (!result.profile.empty()) {
    fields["profile"] = Json::map({{"peak_flops_per_second", result.peaks.flops_per_second},
                                   {"peak_bytes_per_second", result.peaks.bytes_per_second},
                                   {"instructions", config::list_of(result.profile, instruction_fields)}});
  }
  return fields;
}

}  // namespace delta::ml
