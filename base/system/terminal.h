// The terminal behind the standard streams, if there is one.
#pragma once

#include <chrono>
#include <optional>

namespace delta {

enum class StandardStream { input, output, error };

bool is_terminal(StandardStream stream);
// 0 if it is no terminal.
int terminal_columns(StandardStream stream);
bool has_controlling_terminal();

// The next byte of standard input, or EOF. Unset if none came in time. Nothing is read ahead.
std::optional<int> read_input_byte(std::chrono::milliseconds patience);

}  // namespace delta
