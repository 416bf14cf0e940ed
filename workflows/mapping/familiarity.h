// Keeps a scene that is unlike the training data from being mapped, unless the user insists.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/error.h"
#include "config/config.h"
#include "ml/prediction/map_scene.h"

namespace delta::ml {

struct UnfamiliarRule {
  bool stops = true;
  std::string images_section = "dataset.images";  // for hints
};

UnfamiliarRule unfamiliar_rule(const config::Config& config, const std::string& images_section);

class UnfamiliarScene : public Error {
 public:
  UnfamiliarScene(const Error& cause, std::optional<double> unfamiliar_share) : Error(cause), share(unfamiliar_share) {}

  std::optional<double> share;
};

// For the scenes of one batch.
class FamiliarityCheck {
 public:
  explicit FamiliarityCheck(UnfamiliarRule rule) : rule_(std::move(rule)) {}

  // Throws UnfamiliarScene, or warns. Each model of an average is asked, since one would spoil it. Gives the greatest
  // unfamiliar share, if any of them can tell.
  std::optional<double> check(const Predictor& predictor, const SceneToMap& input);

 private:
  std::optional<double> check_one(const imagery::Scene& scene, const Model& model, const imagery::AreaOnGrid* area,
                                  const std::string& prefix);

  UnfamiliarRule rule_;
  bool has_explained_ = false;
};

}  // namespace delta::ml
