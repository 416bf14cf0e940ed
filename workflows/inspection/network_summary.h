// `delta build`: a network's layers with their sizes, and the program that runs it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "workflows/inspection/subject.h"

namespace delta::ml {

struct NetworkSummaryRequest {
  bool compiles = true;
  std::optional<Target> target;  // by default the first that has data
  bool is_bare = false;          // opens no data, as is implied by the next two
  std::optional<int64_t> bands;
  std::optional<int64_t> classes;
  std::optional<std::string> listed_pass;
};

// For one tile.
struct LayerSummary {
  std::string name;
  std::string type;
  std::vector<size_t> inputs;
  Shape output;
  int64_t parameters = 0;
  int64_t trainable_parameters = 0;
  double flops = 0;  // of classifying; a multiply-add is two
};

struct ProgramSummary {
  Target target{};
  Shape images;
  int64_t instructions = 0;
  double flops = 0;
  std::vector<MemoryNeeds> memory;
};

struct NetworkSummary {
  std::string name;
  std::vector<LayerSummary> layers;
  LayerSummary total;  // of the parameters and flops
  Extent receptive_field;
  Footprint footprint;
  std::optional<ProgramSummary> program;
  std::optional<Program> listed;  // as it is after the request's pass
};

NetworkSummary summarise_network(const config::Config& config, const NetworkSummaryRequest& request);

std::string report_text(const NetworkSummary& summary);
config::Value report_fields(const NetworkSummary& summary);
// For Graphviz: the listed program's nodes, or else the layers.
std::string report_diagram(const NetworkSummary& summary);

}  // namespace delta::ml
