// Reads a run's data as the plan so far asks, and gives the Survey.
#pragma once

#include <optional>

#include "ml/planning/plan.h"
#include "ml/survey/survey.h"

namespace delta::ml {

// Worked out for all sets before any is read, so that a slip in the config shows at once.
struct SurveySettings {
  std::optional<InputDescription> inputs;  // those of a model that is built on
  std::optional<DatasetSettings> validation;
  std::optional<DatasetSettings> test;
  DatasetSettings training;
};

SurveySettings survey_settings(const config::Config& config, const StartingPoint& start, const Plan& plan,
                               bool surveys_all_ground);

Survey survey_training(const SurveySettings& settings, const StartingPoint& start, SpotChecks wanted);

// Adds the validation data, named or held out, the test data, and the rare classes in what is left for training.
// No ground of the survey's `earlier_ground` is validated on.
void complete_survey(Survey& survey, const SurveySettings& settings, const Plan& plan, const config::Config& config);

}  // namespace delta::ml
