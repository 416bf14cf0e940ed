// Completes a model from another program with what only a config can say: see docs/foreign-models.md.
#pragma once

#include "config/config.h"
#include "ml/model/model.h"

namespace delta::ml {

// Reads its outputs by dataset.model_output and dataset.classes, where those say more than its file.
void interpret_as_told(const config::Config& config, Model& model);

// Says what it assumes, and refuses a model whose preprocessing or outputs are still open. The model is then foreign no
// more.
void complete_foreign(const config::Config& config, bool as_autoencoder, Model& model);

}  // namespace delta::ml
