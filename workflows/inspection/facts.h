// Lays out what `delta info` says: a name on the left, and a text of one line or several on the right.
#pragma once

#include <string>

#include "base/wording.h"

namespace delta::ml {

class Facts {
 public:
  // An empty text adds nothing. An empty name continues the fact before.
  void add(const std::string& name, const std::string& text) {
    for (size_t start = 0; start < text.size();) {
      const size_t end = std::min(text.find('\n', start), text.size());
      rows_.push_back({"", start == 0 ? name : "", text.substr(start, end - start)});
      start = end + 1;
    }
  }

  std::string text() const { return lay_out_table(rows_, 3); }

 private:
  TableRows rows_;
};

}  // namespace delta::ml
