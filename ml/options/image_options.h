// The keys that say how files become scenes, and which of their bands and pixels a network gets.
#pragma once

#include "ml/options/file_options.h"

namespace delta::ml {

// Those that any set of images may have of its own, with its files.
void declare_image_files(config::Schema& schema, const char* section);
// Those that are the model's, and so only the training images have.
void declare_image_inputs(config::Schema& schema, const char* section);

// The section's parent is that of the training images.
imagery::ImageSettings read_image_options(const Section& section);

namespace option {

extern const config::Option<imagery::NodataValue> kImageNodata;
extern const config::Option<bool> kMosaic;
extern const config::Option<config::Value> kPixelSize;

}  // namespace option
}  // namespace delta::ml
