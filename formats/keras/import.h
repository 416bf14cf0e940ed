// Makes a model of a file that Keras or NASA DELTA wrote.
#pragma once

#include "formats/keras/keras_file.h"
#include "formats/keras/outputs.h"
#include "ml/model/model.h"

namespace delta::ml::keras {

// A foreign model whose outputs are not described yet, with all that its file says of them.
struct Import {
  Model model;  // need not give a map
  Ending ending;
  RecordedLoss loss;
  std::map<std::string, std::string> attributes;
};

Import import_layers(File file);
// By the last layers and the loss alone.
Model describe_outputs(Import import);

}  // namespace delta::ml::keras
