// Graph in, Program out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "delta/vm/program.h"

namespace delta {

struct CompileOptions {
  // Off, the program does exactly what the graph says, node by node.
  bool optimize = true;
  // If one is named, compiling stops after this pass. The program is then for reading, and cannot run.
  std::string_view last_pass;
};

Program compile(Graph graph, const Backends& backends, const CompileOptions& options = {});

// In the order that they run.
std::vector<std::string> pass_names();

}  // namespace delta
