// Sockets that stay on this machine.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/system/file.h"

namespace delta {

// `wanted` if nothing on loopback has it; any free port for 0.
std::optional<int> free_port(int wanted);

// The two ends of a channel for short messages between processes. Throws std::system_error.
std::array<OpenFile, 2> message_channel();
// The end that this program inherited under that number. It is not open if there is none.
OpenFile inherited_channel(int descriptor);
// Never waits: a message for which there is no room or no reader is dropped.
void send_message(const OpenFile& end, std::string_view message);
// Empty if none came in time.
std::string receive_message(const OpenFile& end, std::chrono::milliseconds patience);

}  // namespace delta
