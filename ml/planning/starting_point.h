// The model that a run starts from, if any.
#pragma once

#include <filesystem>
#include <optional>

#include "ml/model/model.h"

namespace delta::ml {

struct StartingPoint {
  enum class Kind {
    fresh,
    weights_in_order,    // --resume WEIGHTS, for the config's network
    whole_model,         // --resume MODEL
    fine_tuning,         // --init MODEL, whose last layer is resized
    checkpoint,          // --resume RUN
    checkpoint_weights,  // the same, with the config's network, which must have the same weights
  };
  Kind kind = Kind::fresh;
  std::filesystem::path path;
  std::optional<Model> model;  // unset also for a file of weights alone

  bool is_checkpoint() const { return kind == Kind::checkpoint || kind == Kind::checkpoint_weights; }
  bool gives_network() const {
    return kind == Kind::whole_model || kind == Kind::fine_tuning || kind == Kind::checkpoint;
  }
  bool is_from_onnx() const { return model && model->is_foreign && model->maker == Maker::onnx; }
  // Such a file does not say how its inputs were read.
  bool is_from_keras() const { return kind != Kind::fresh && (!model || model->is_foreign) && !is_from_onnx(); }
};

}  // namespace delta::ml
