// A run's figures in the names of files.
#pragma once

#include <optional>
#include <string>

#include "ml/training/metrics.h"

namespace delta::ml {

// Fills in fields such as {epoch:02d} and {val_loss:.2f}, as Python would. Unset if one is not among the figures.
std::optional<std::string> fill_in(const std::string& pattern, int64_t epoch, const Figures& figures);

}  // namespace delta::ml
