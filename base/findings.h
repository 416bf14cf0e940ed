// Keeps the warnings and errors that are logged while it lives, for a command that also reports them as data.
#pragma once

#include <string>
#include <vector>

namespace delta::log {

struct Finding {
  bool is_error = false;
  std::string message;
  std::string hint;
};

// Only one may exist at a time.
class Findings {
 public:
  Findings();
  ~Findings();
  Findings(const Findings&) = delete;
  Findings& operator=(const Findings&) = delete;

  std::vector<Finding> all() const;
};

}  // namespace delta::log
