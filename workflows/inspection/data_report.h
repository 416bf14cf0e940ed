// What each image of a dataset holds, and what all do together, for `delta validate`.
#pragma once

#include <functional>
#include <string>

#include "config/value.h"
#include "ml/data/dataset.h"
#include "ml/splits/overlap.h"

namespace delta::ml {

// Reads every scene once more, and hands each one's text to `show` as it goes; then that of the total. Gives the
// same as data.
config::Value report_dataset(const Dataset& dataset, const std::string& purpose,
                             const std::function<void(const std::string&)>& show);

// Likewise. Each purpose is "training", "validation" or "test".
config::Value report_overlaps(const std::vector<Overlap>& overlaps, const std::string& purpose,
                              const std::string& other_purpose, const std::function<void(const std::string&)>& show);

}  // namespace delta::ml
