#include "workflows/mapping/familiarity.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/log.h"
#include "ml/novelty/first_look.h"
#include "ml/options/output_options.h"
#include "ml/prediction/partners.h"

namespace delta::ml {

UnfamiliarRule unfamiliar_rule(const config::Config& config, const std::string& images_section) {
  return {config.find(option::kUnfamiliar) != "map", images_section};
}

std::optional<double> FamiliarityCheck::check(const Predictor& predictor, const SceneToMap& input) {
  std::optional<double> share = check_one(input.scene, predictor.model(), input.area, "");
  const Averaging& averaging = predictor.averaging();
  const std::vector<imagery::Scene> scenes = open_for_partners(averaging, input.describe_image);
  for (size_t index = 0; index < scenes.size(); ++index) {
    const std::string prefix = fmt::format("model {} of --with: ", index + 1);
    share = std::max(share, check_one(scenes[index], *averaging.partners[index], input.area, prefix));
  }
  return share;
}

std::optional<double> FamiliarityCheck::check_one(const imagery::Scene& scene, const Model& model,
                                                  const imagery::AreaOnGrid* area, const std::string& prefix) {
  const SceneToJudge subject{scene, model.inputs, area};
  const FirstLook look = look_at(subject);
  if (look.verdict == Familiarity::familiar) return look.unfamiliar_share;
  const bool stops = rule_.stops && look.verdict == Familiarity::unfamiliar;
  // Finding the cause can take longer than mapping a small image, whose share is stated anyway.
  if (!stops && look.unfamiliar_share && std::exchange(has_explained_, true)) return look.unfamiliar_share;
  const Diagnosis diagnosis = diagnose(subject, look, rule_.images_section);
  if (stops) {
    throw UnfamiliarScene(Error(prefix + diagnosis.problem,
                                diagnosis.remedy + "; or map it as it is with --unfamiliar map (evaluate.unfamiliar)"),
                          look.unfamiliar_share);
  }
  log::warning(prefix + diagnosis.problem, diagnosis.remedy);
  return look.unfamiliar_share;
}

}  // namespace delta::ml
