// Gives a trained model's classes the names and colours of a config.
#pragma once

#include "config/config.h"
#include "ml/model/model.h"

namespace delta::ml {

// What dataset.classes leaves out stays as the model has it, but colours that delta chose follow the new names. Throws
// if it lists other values than the model's, or gives one class the name or the labels' colour of another.
void apply_declared_classes(const config::Config& config, Model& model);

}  // namespace delta::ml
