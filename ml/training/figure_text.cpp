#include "ml/training/figure_text.h"

#include <fmt/format.h>
#include <algorithm>

namespace delta::ml {

std::optional<std::string> fill_in(const std::string& pattern, int64_t epoch, const Figures& figures) {
  std::string filled;
  size_t done = 0;
  for (size_t open = pattern.find('{'); open != std::string::npos; open = pattern.find('{', done)) {
    const size_t close = pattern.find('}', open);
    if (close == std::string::npos) throw Error(fmt::format("'{}' has a '{{' without its '}}'", pattern));
    const std::string field = pattern.substr(open + 1, close - open - 1);
    const std::string name = field.substr(0, field.find(':'));
    if (name != "epoch" && !figures.contains(name)) return std::nullopt;
    const std::string format = "{" + field.substr(name.size()) + "}";
    filled += pattern.substr(done, open - done);
    try {
      // A width of billions would be filled.
      if (std::ranges::count_if(format, [](unsigned char letter) { return std::isdigit(letter) != 0; }) > 4)
        throw fmt::format_error("too wide");
      filled += name == "epoch" ? fmt::format(fmt::runtime(format), epoch)
                                : fmt::format(fmt::runtime(format), figures.at(name));
    } catch (const fmt::format_error&) {
      throw Error(fmt::format("'{{{}}}' is no valid field", field),
                  "write, for example, {epoch:02d} or {val_loss:.3f}");
    }
    done = close + 1;
  }
  return filled + pattern.substr(done);
}

}  // namespace delta::ml
