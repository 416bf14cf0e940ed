// The model that a run starts from, with --resume MODEL, --init MODEL or a checkpoint, and what the run takes over from
// it.
#pragma once

#include <filesystem>
#include <optional>

#include "config/config.h"
#include "ml/architectures/network_source.h"
#include "ml/data/dataset.h"
#include "ml/model/model.h"

namespace delta::ml {

class StartingPoint {
 public:
  // Loads the model that the config names, if any.
  explicit StartingPoint(const config::Config& config);
  // That of a checkpoint. Its weights are only checked here: the run restores them.
  StartingPoint(const Model& model, bool has_other_layers);

  bool gives_weights() const { return kind_ != Kind::fresh; }
  bool gives_network() const {
    return kind_ == Kind::whole_model || kind_ == Kind::fine_tuning || kind_ == Kind::checkpoint;
  }
  std::optional<Extent> trained_tile() const {
    return gives_network() && !model_->is_foreign ? std::optional(model_->tile_size) : std::nullopt;
  }
  // Then the inputs are not stored, and are read as NASA DELTA would.
  bool is_foreign() const { return kind_ != Kind::fresh && (!model_ || model_->is_foreign) && !is_from_onnx(); }
  // If the config asks for that, has the model take this many.
  void adapt_bands(const config::Config& config, int64_t bands);
  // The model's network, or else `configured`. With --init, its last layer is resized to `outputs`, if that is given.
  NetworkSource network(const NetworkSource& configured, std::optional<int64_t> outputs = {}) const;

  // A model that goes on as it is brings its task. Refuses labels of another kind, or that may be of either.
  void plan_task(config::Config& config) const;
  TaskPtr continued(const TaskPtr& task) const;

  // Unless the user has named a loss, a model that was trained towards mapped targets keeps them.
  void plan_loss(config::Config& config) const;

  // The stored inputs of the model, or of the network's Pretrained layer. Writes their preprocessing into the config.
  std::optional<InputDescription> take_inputs(config::Config& config, const NetworkSource& source) const;

  // The model's classes and those of `found` that are new. Empty if the model does not know its classes.
  std::vector<imagery::ClassDeclaration> classes_with(const imagery::ClassTable& found) const;

  // Has `network`, whose outputs are those that `training` asks for, start from the model's weights.
  void give_weights(Network& network, const NetworkShape& shape, const Dataset& training, uint64_t seed) const;

 private:
  enum class Kind { fresh, weights_in_order, whole_model, fine_tuning, checkpoint, checkpoint_weights };

  bool is_from_onnx() const { return model_ && model_->is_foreign && model_->maker == Maker::onnx; }
  bool is_checkpoint() const { return kind_ == Kind::checkpoint || kind_ == Kind::checkpoint_weights; }
  void check_weights_fit(const NetworkShape& shape) const;
  Weights fitting_weights(const Network& network, const NetworkShape& shape, const Dataset& training,
                          uint64_t seed) const;

  Kind kind_ = Kind::fresh;
  std::filesystem::path path_;
  std::optional<Model> model_;  // unset also for a file of weights alone
};

}  // namespace delta::ml
