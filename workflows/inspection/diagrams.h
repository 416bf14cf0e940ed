// Networks and compiled graphs in Graphviz's dot language.
#pragma once

#include <string>

#include "workflows/inspection/network_report.h"

namespace delta::ml {

std::string layer_diagram(const NetworkReport& report);
std::string node_diagram(const Graph& graph);

}  // namespace delta::ml
