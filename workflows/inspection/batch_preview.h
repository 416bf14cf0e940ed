// `delta data`: one batch as the network gets it, a picture of it, and what an untrained network makes of it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "imagery/pictures/picture.h"
#include "ml/data/batch_loader.h"
#include "runs/report/color_composite.h"
#include "workflows/inspection/subject.h"

namespace delta::ml {

struct BatchPreviewRequest {
  Target target = Target::train;
  // For training, the very batch of this step is read. Otherwise, tiles of the training size without augmentation.
  int64_t step = 0;
  std::filesystem::path sheet;  // a PNG picture, which is replaced
  std::string shown_bands;      // as choose_shown_bands() takes them
  bool assembles = false;       // runs the batch through the network's first weights, and for training through its loss
};

struct Assembly {
  std::string program;  // its size and memory
  Shape output;
  std::optional<double> loss;  // for training
};

struct BatchPreview {
  BatchPreviewRequest request;
  Subject subject;
  Batch batch;
  std::optional<Assembly> assembly;

  Shape images() const {
    return Shape::image(std::ssize(batch.samples), subject.plan.images.extent(), subject.plan.images.channels());
  }
};

BatchPreview preview_batch(const config::Config& config, const BatchPreviewRequest& request);

std::string report_text(const BatchPreview& preview);
config::Value report_fields(const BatchPreview& preview);

// Each sample's image, its labels, and the labels over the image.
imagery::Picture draw_contact_sheet(const BatchPreview& preview, const ShownBands& bands);
inline constexpr int64_t kMostSamplesOnSheet = 32;

}  // namespace delta::ml
