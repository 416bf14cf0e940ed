// Programs as text, with the node and layer behind each instruction.
#pragma once

#include <string>

#include "delta/vm/program.h"

namespace delta {

std::string to_string(Register at);  // "h3" on the host, "d3" on the accelerator
std::string to_string(const Origin& origin);

std::string describe_instruction(const Program& program, size_t counter);
std::string listing_line(const Program& program, size_t counter);
std::string listing(const Program& program);

// One line on its size and memory.
std::string describe_program(const Program& program);
// With -v, that line. With -vv, also what each pass left, and the operations that the backend put in.
void log_choices(const Program& program);

}  // namespace delta
