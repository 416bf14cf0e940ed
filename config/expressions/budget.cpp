#include "config/expressions/budget.h"

#include <fmt/core.h>

#include "base/wording.h"

namespace delta::config {
namespace {

[[noreturn]] void refuse_depth(int limit) {
  throw Error(fmt::format("this expands to over the limit of {} levels", limit),
              "nest expressions, settings and templates less deeply");
}

void spend_on_tree(Budget& budget, const Value& value, double copies, int depth) {
  if (depth > kMaxDepth) refuse_depth(kMaxDepth);
  budget.spend(copies, copies * static_cast<double>(value.text().size()));
  for (const Value& item : value.items()) spend_on_tree(budget, item, copies, depth + 1);
  for (const Member& member : value.members()) {
    budget.spend(0, copies * static_cast<double>(member.key.size()));
    spend_on_tree(budget, member.value, copies, depth + 1);
  }
}

}  // namespace

Budget::Level::Level(Budget& budget) : budget_(budget) {
  if (budget.levels_ == kMostLevels) refuse_depth(kMostLevels);
  budget.spend(1);
  ++budget.levels_;
}

void Budget::spend(double values, double bytes) {
  values_ += values;
  bytes_ += bytes;
  if (!is_spent()) return;
  throw Error(fmt::format("this expands to over the limit of {} values or {}", format_count(kMostValues),
                          format_bytes(kMostBytes)),
              "check the ranges of its loops, and name a folder or a file_list in place of many files");
}

void Budget::spend_on(const Value& value, double copies) { spend_on_tree(*this, value, copies, 0); }

}  // namespace delta::config
