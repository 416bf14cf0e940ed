// Images paired with their labels, and the survey that checks them before any training or scoring.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/faults.h"
#include "base/fingerprint.h"
#include "imagery/grids/geometry.h"
#include "imagery/rasters/classes.h"
#include "imagery/rasters/settings.h"
#include "ml/data/coverage.h"
#include "ml/data/inputs.h"
#include "ml/tasks/task.h"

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
  // Training goes on from NASA DELTA's weights, so the images are read as they were there: see InputDescription.
  bool for_foreign_weights = false;
  // For images that are not marked as those were that the model was trained on.
  std::optional<imagery::NodataValue> own_nodata;
  int64_t interleaved_blocks = 16;  // how much ground's chunks are mixed at a time
  OnFault on_fault;                 // with this, a scene that has a fault is left out
  // Otherwise, of a large set's unlabelled ground, only a sample enters the statistics and the fingerprints.
  bool surveys_all_ground = false;
  bool is_resumed = false;  // the run has settled its inputs
};

struct LabelledScene {
  std::shared_ptr<const imagery::Scene> image;
  std::shared_ptr<const imagery::Labels> labels;  // null in an unlabelled dataset
  imagery::Size size;                             // the image's
  Coverage coverage;                              // the pixels that count
  Fingerprint content;                            // of its pixels and labels, as they were surveyed
  bool is_sampled = false;                        // the survey passed over some of its unlabelled ground

  // Class indices, and kNoClass for the pixels that do not count. Without classes, those that count are 0.
  void read_truth(const imagery::Window& window, std::vector<int32_t>& classes) const;
  // As Task::read_targets(), with NaN for the pixels that do not count.
  void read_targets(const Task& task, const imagery::Window& window, std::vector<float>& targets) const;
  // Takes out of the coverage the pixels whose labels have turned out to be no class.
  void uncover_unlabelled();
};

struct Dataset {
  std::vector<LabelledScene> scenes;
  imagery::ClassTable classes;
  InputDescription inputs;
  // Labelled valid pixels of each class, as surveyed. A dataset without classes has one count here.
  std::vector<int64_t> class_pixels;
  int64_t interleaved_blocks = 16;
  TaskPtr task = classes_task();  // with what the survey learnt for it, such as its units

  int64_t labelled_pixels() const;
};

// Reads all labelled ground once, in bounded memory. Finds the classes and band statistics, prints what it decides, and
// throws at the first thing that would spoil training.
Dataset survey_training_data(const DatasetSettings& settings);

// The same with the bands, validity rules and preprocessing of a model that is trained further.
Dataset survey_training_data(const DatasetSettings& settings, const InputDescription& inputs);

// For an autoencoder: every valid pixel counts, and the settings' labels and classes are not used.
Dataset survey_unlabelled_data(const DatasetSettings& settings);
Dataset survey_unlabelled_data(const DatasetSettings& settings, const InputDescription& inputs,
                               const std::string& purpose = "training");

// The same checks for a validation or test set, whose bands, validity rules and classes are the model's and not those
// of `settings`. `purpose` ("validation", "test") is for messages.
Dataset survey_scoring_data(const DatasetSettings& settings, const InputDescription& inputs,
                            const imagery::ClassTable& classes, const std::string& purpose);

// For one who is given another's survey: the scenes as that would open them, but covering nothing.
std::vector<LabelledScene> open_without_survey(const DatasetSettings& settings, const InputDescription& inputs,
                                               const imagery::ClassTable& classes, const std::string& purpose);

}  // namespace delta::ml
