// Makes a model of a file that Keras or NASA DELTA wrote.
#pragma once

#include "formats/keras/keras_file.h"
#include "ml/model/model.h"

namespace delta::ml::keras {

// The result is foreign.
Model import_model(File file);
// Only its network and weights, so the network need not give a map.
Model import_layers(File& file);

}  // namespace delta::ml::keras
