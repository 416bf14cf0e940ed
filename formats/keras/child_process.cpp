#include "formats/keras/child_process.h"

#include <system_error>

#include "base/error.h"
#include "base/interrupt.h"

namespace delta::ml::keras {

std::optional<std::string> run_in_child(const std::function<std::string()>& work, ChildLimits limits) {
  const auto serve = [&]() -> ChildReply {
    try {
      return {work()};
    } catch (const Error& error) {
      return {std::string(error.what()) + '\0' + error.hint(), true};
    }
  };
  std::optional<ChildReply> reply;
  try {
    reply = run_confined(serve, limits);
  } catch (const std::system_error& error) {
    throw Error("a process to read it could not be started: " + error.code().message());
  }
  if (!reply) {
    throw_if_interrupted();  // Ctrl-C ends the child too
    return std::nullopt;
  }
  if (!reply->is_refusal) return std::move(reply->bytes);
  const size_t end = reply->bytes.find('\0');
  throw Error(reply->bytes.substr(0, end), reply->bytes.substr(end + 1));
}

}  // namespace delta::ml::keras
