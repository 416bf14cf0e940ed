// What `delta build` prints: a network's layers with their sizes, and the memory of a program that runs it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workflows/inspection/subject.h"

namespace delta::ml {

// For one tile.
struct LayerReport {
  std::string name;
  std::string type;
  std::vector<size_t> inputs;
  Shape output;
  int64_t parameters = 0;
  int64_t trainable_parameters = 0;
  double flops = 0;  // of classifying; a multiply-add is two
};

struct ProgramReport {
  Target target{};
  Shape images;
  int64_t instructions = 0;
  double flops = 0;
  std::vector<MemoryNeeds> memory;
};

struct NetworkReport {
  std::string name;
  std::vector<LayerReport> layers;
  Extent receptive_field;
  Footprint footprint;
  std::optional<ProgramReport> program;
};

NetworkReport report_network(const Subject& subject);
ProgramReport report_program(const Program& program, Target target);

std::string network_text(const NetworkReport& report);
config::Value network_fields(const NetworkReport& report);

}  // namespace delta::ml
