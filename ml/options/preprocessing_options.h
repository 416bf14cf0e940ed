// The keys that change pixels on their way to the network: preprocessing and augmentation.
#pragma once

#include "config/config.h"
#include "ml/data/augmentation.h"
#include "ml/data/inputs.h"

namespace delta::ml {

// Reads a `preprocess` list of images. A `scale` without a factor gets that of the `type`.
Preprocessing read_image_preprocessing(const config::Value& value, imagery::ImageType type);

// The list that gives it again.
config::Value preprocessing_as_config(const Preprocessing& preprocessing);

// Reads one of labels. A one-hot vector in `substitute` stands for that one of the sorted `class_values`, if any are
// declared, and one of zeros for no class.
imagery::PreprocessingSteps read_label_preprocessing(const config::Value& value, imagery::ImageType type,
                                                     const std::vector<int64_t>& class_values);

// Checks a list, and gives it as it is for those two.
config::Type<config::Value> preprocessing_type();

namespace option {

extern const config::Option<Augmentations> kAugmentations;

}  // namespace option
}  // namespace delta::ml
