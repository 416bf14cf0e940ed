// Lays a model out as Keras 2 expects it, and finds its weights there again.
#pragma once

#include "formats/keras/keras_file.h"
#include "ml/model/model.h"

namespace delta::ml::keras {

// Keras's network takes preprocessed images and gives what we give: it starts with the standardisation, if there is
// one, and ends by turning logits into probabilities.
File export_model(const Model& model);

// The weights as Keras would order them for the network alone, without the layers that exporting adds.
std::vector<Group> groups_in_order(const Model& model);

// Of a file that export_model() made. Our own description there leaves out the layers that were added for Keras.
Model read_own_export(File file);

}  // namespace delta::ml::keras
