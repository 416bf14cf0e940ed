// Refuses, before any work, the outputs that a model cannot give.
#pragma once

#include <string_view>

#include "workflows/mapping/classify.h"

namespace delta::ml {

// Refuses a model without classes, in the name of the flag that needs classes.
void check_gives_classes(const Model& model, std::string_view flag);

void check_wanted(const Model& model, const ClassifyJob& job, const ClassifySettings& settings);

}  // namespace delta::ml
