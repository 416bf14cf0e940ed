// Loads the model that --init or --resume names, and carries its classes and weights over to the new run.
#pragma once

#include "ml/planning/plan.h"

namespace delta::ml {

StartingPoint load_starting_point(const config::Config& config);

// Has the model take this many bands, if the config asks for that.
void adapt_bands(const config::Config& config, int64_t bands, StartingPoint& start);

// The model's classes and those of `found` that are new. Empty if the model does not know its classes.
std::vector<imagery::ClassDeclaration> classes_with(const StartingPoint& start, const imagery::ClassTable& found);

// Has the plan's network start from the model's weights. A checkpoint's are only checked, since the run restores them.
void give_first_weights(const StartingPoint& start, const Dataset& training, Plan& plan);

}  // namespace delta::ml
