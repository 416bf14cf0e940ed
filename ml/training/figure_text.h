// A run's figures as text: in CSV, and in the names of files.
#pragma once

#include <optional>
#include <string>

#include "ml/training/metrics.h"

namespace delta::ml {

// Quoted if it must be, and guarded against being taken for a formula.
std::string csv_cell(const std::string& text, const std::string& separator = ",");

// Fills in fields such as {epoch:02d} and {val_loss:.2f}, as Python would. Unset if one is not among the figures.
std::optional<std::string> fill_in(const std::string& pattern, int64_t epoch, const Figures& figures);

}  // namespace delta::ml
