// A graph as text, one node to a line: to be read by people, and to be run on another machine.
#pragma once

#include <string>
#include <string_view>

#include "delta/graph/graph.h"

namespace delta {

std::string to_text(const Graph& graph);

// Reads what to_text() wrote of a graph that no backend has yet lowered.
Graph graph_from_text(std::string_view text);

}  // namespace delta
