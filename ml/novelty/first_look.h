// Looks at a sample of a scene before the work, and tells the user if the model has seen nothing like it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "imagery/vectors/area.h"
#include "ml/data/inputs.h"

namespace delta::ml {

// Only a model that knows no more than its bands' ranges is ever in doubt.
enum class Familiarity { familiar, doubtful, unfamiliar };

struct SceneToJudge {
  const imagery::Scene& scene;  // from open_for_model()
  const InputDescription& inputs;
  const imagery::AreaOnGrid* area = nullptr;  // null for the whole scene
};

struct FirstLook {
  Familiarity verdict = Familiarity::familiar;
  // Of the valid pixels. Unset if the model has no description of its training data, or the sample has no pixel.
  std::optional<double> unfamiliar_share;
  std::vector<float> sample;
};

// The same for each tile size, rank and shard. It reads nothing for a model that knows nothing of its training data.
FirstLook look_at(const SceneToJudge& subject);

struct Diagnosis {
  std::string problem;
  std::string remedy;
  bool is_correctable = false;  // by a key or another order of the bands, with no new labels
};

// For a scene that is not familiar. `section` has the images' keys, as "dataset.images" does.
Diagnosis diagnose(const SceneToJudge& subject, const FirstLook& look, const std::string& section);

// "7%", with "under 1%" for less, since a sample cannot tell
std::string describe_share(double share);

}  // namespace delta::ml
