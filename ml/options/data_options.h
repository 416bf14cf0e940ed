// The keys that describe images, labels and classes, and their conversion to plain settings.
#pragma once

#include "config/config.h"
#include "ml/options/image_options.h"
#include "ml/options/preprocessing_options.h"
#include "ml/survey/survey.h"

namespace delta::ml {

// Where a config describes one set of images and labels.
struct DataSections {
  const char* images;
  const char* labels;
};

inline constexpr DataSections kTrainingData{"dataset.images", "dataset.labels"};
// These two inherit from the training data every option but the paths.
inline constexpr DataSections kValidationData{"train.validation.images", "train.validation.labels"};
inline constexpr DataSections kTestData{"test.images", "test.labels"};
inline constexpr DataSections kEvaluationData{"evaluate.images", nullptr};

void declare_training_data(config::Schema& schema);
void declare_scoring_data(config::Schema& schema, const DataSections& sections);
void declare_evaluation(config::Schema& schema);

// Whether the config has paths for the images or the labels of these sections.
bool names_data(const config::Config& config, const DataSections& sections);

// The selection is empty if the config has no paths there.
imagery::ImageSettings image_settings(const config::Config& config, const DataSections& sections);

// Throws unless the config has paths for the images, and for the labels if the task uses any. The task is by default
// the one that the config's labels are for.
DatasetSettings dataset_settings(const config::Config& config, const DataSections& sections, const TaskPtr& task = {});

// The same for work that needs no labels: it throws only if there are no paths for images.
DatasetSettings unlabelled_dataset_settings(const config::Config& config, const DataSections& sections);

// That of the training images.
Preprocessing image_preprocessing(const config::Config& config);

// Whether the user has given steps for them. An empty map stands for the default.
bool gives_preprocessing(const config::Config& config);

namespace option {

extern const config::Option<std::vector<std::string>> kModelOutput;
extern const config::Option<int64_t> kInterleavedBlocks;
extern const config::Option<config::Value> kPreprocess;

}  // namespace option
}  // namespace delta::ml
