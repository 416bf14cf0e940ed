// Times each instruction of a program, and sets it against what the machine can do.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "delta/backends/cpu/limits.h"
#include "delta/engine.h"

namespace delta::ml {

struct InstructionProfile {
  size_t counter = 0;
  std::string operation;
  std::string origin;
  std::string shape;  // of the first result
  double flops = 0;
  double bytes = 0;  // of its operands and results, each counted once
  double seconds = 0;

  // The time that the tighter of the two peaks would allow, as a share of the time taken.
  double share_of_limit(const CpuPeaks& peaks) const;
};

// For an engine that runs one program again and again.
class Profiler final : public Supervisor {
 public:
  void check(const Graph&) const override {}
  void run(Engine& engine, TapeMachine& machine, const DescribeBatch& describe) override;

  // With each one's median time, the slowest first.
  std::vector<InstructionProfile> instructions() const;

 private:
  struct Record {
    InstructionProfile instruction;
    std::vector<double> seconds;
  };
  std::map<size_t, Record> records_;
};

double total_seconds(const std::vector<InstructionProfile>& instructions);

// The instructions that take 1% of the time or more, and then the totals of each operation.
std::string profile_tables(const std::vector<InstructionProfile>& instructions, const CpuPeaks& peaks);

}  // namespace delta::ml
