// Graph in, Program out.
#pragma once

#include <string>
#include <vector>

#include "delta/vm/program.h"
#include "delta/vm/runtime.h"

namespace delta {

struct CompileOptions {
  // Off, the program does exactly what the graph says, node by node.
  bool optimize = true;
};

Program compile(Graph graph, const Backends& backends, const CompileOptions& options = {});

// In the order that they run.
std::vector<std::string> pass_names();

// The program as it would be if compiling stopped after this pass. It is for reading, and cannot run.
Program compile_until(Graph graph, const Backends& backends, std::string_view pass);

}  // namespace delta
