// Describes the training imagery for the model, and checks the other sets against that description.
#pragma once

#include <optional>
#include <string>

#include "ml/novelty/description.h"
#include "ml/novelty/first_look.h"
#include "ml/survey/opening.h"

namespace delta::ml {

// From a bounded sample of the labelled ground, of each class, and of the rest of the scenes. It is the same for every
// seed, and needs the final preprocessing.
SeenPixels describe_imagery(const Dataset& training, EarlierTraining earlier);

// Looks at the scenes of a set that a model is to be scored or trained further on. Their labels will show what it makes
// of them, so nothing stops.
class UnfamiliarScenes {
 public:
  // Keeps the reference. `section` has the images' keys.
  UnfamiliarScenes(const InputDescription& inputs, std::string section);

  // Gives the scene's unfamiliar share, if the model can tell.
  std::optional<double> look(const OpenedScene& scene);
  // Once for the set. Other ground is the very reason to train further, so then only a mistake is told.
  void warn(const std::string& purpose, bool is_training) const;

 private:
  const InputDescription& inputs_;
  std::string section_;
  int64_t scenes_ = 0;
  int64_t unfamiliar_ = 0;
  int64_t doubtful_ = 0;
  Diagnosis first_;  // of an unfamiliar scene, or else of a doubtful one
};

}  // namespace delta::ml
