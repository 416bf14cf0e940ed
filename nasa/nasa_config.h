// The config that NASA DELTA stores with a model. It lacks the preprocessing, and does not say whether the model is an
// autoencoder. What it leaves open is guessed from the network.
#pragma once

#include <string>

#include "config/value.h"
#include "ml/model/model.h"

namespace delta::ml::keras {

class NasaConfig {
 public:
  // `yaml` is empty for a model without one.
  explicit NasaConfig(const std::string& yaml);

  Extent tile_size() const { return tile_size_; }

  // Sets the model's output and classes.
  void describe_output(const NetworkShape& shape, Model& model) const;

 private:
  Extent tile_size_{256, 256};
  imagery::ClassTable classes_;
  std::string loss_;  // in lower case
  config::Value loss_arguments_;
  bool is_unreadable_ = false;  // in part or whole
};

}  // namespace delta::ml::keras
