// The one pass over images and labels that checks them before any training or scoring, and tells what they hold.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/faults.h"
#include "ml/data/dataset.h"

namespace delta::ml {

struct DatasetSettings {
  TaskPtr task = classes_task();
  imagery::ImageSettings images;
  imagery::LabelSettings labels;
  std::vector<imagery::ClassDeclaration> classes;  // empty to find them from the labels
  imagery::ClassTable known_classes;   // of a model that is trained further, whose values named features take
  std::optional<int64_t> cache_bytes;  // for decoded training data; unset to suit the machine
  // For a new model. Unset if the config gives none and the type of the images has no default.
  std::optional<Preprocessing> preprocessing = Preprocessing{.standardised = true};
  // Training goes on from weights that were fed raw values, and nodata values in place of the mean.
  bool for_foreign_weights = false;
  // For images that are not marked as those were that the model was trained on.
  std::optional<imagery::NodataValue> own_nodata;
  OnFault on_fault;  // with this, a scene that has a fault is left out
  // Otherwise, of a large set's unlabelled ground, only a sample enters the statistics and the fingerprints.
  bool surveys_all_ground = false;
  bool is_resumed = false;                        // the run has settled its inputs
  std::string images_section = "dataset.images";  // for hints
};

// Reads all labelled ground once, in bounded memory; for a task without labels, every valid pixel counts. Prints what
// it decides, and throws at the first thing that would spoil training. The bands, validity rules and preprocessing are
// the `inputs` of a model that is trained further, or else found from the images.
Dataset survey_training_data(const DatasetSettings& settings, std::optional<InputDescription> inputs = {});

// The same checks for a validation or test set, whose inputs and classes are the model's and not those of `settings`.
// `purpose` ("validation", "test") is for messages.
Dataset survey_scoring_data(const DatasetSettings& settings, const InputDescription& inputs,
                            const imagery::ClassTable& classes, const std::string& purpose);

// For a rank that receives the leader's survey: opens the same scenes, reads no pixel and leaves their coverage empty.
std::vector<LabelledScene> open_without_survey(const DatasetSettings& settings, const InputDescription& inputs,
                                               const imagery::ClassTable& classes, const std::string& purpose);

}  // namespace delta::ml
