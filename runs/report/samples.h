// Pictures of a few windows of a dataset: the image, the truth, and what a model makes of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "imagery/grids/geometry.h"
#include "imagery/rasters/classes.h"
#include "ml/tasks/units.h"

namespace delta {
class Engine;
}

namespace delta::ml {

struct Dataset;
struct Model;

inline constexpr imagery::Color kMistakeColor = 0xe6194b;

struct SamplePicture {
  std::string file;  // the image's path, without the folders that all images share
  imagery::Window window;
  // PNG files. An autoencoder has no truth, and predicts its image.
  std::string image;
  std::string truth;
  std::string prediction;
  std::string errors;
  std::optional<double> accuracy;
};

struct SamplePictures {
  std::vector<SamplePicture> samples;
  int64_t step = 0;     // of the weights
  std::string purpose;  // of the data: "validation", "test" or "training"
  std::string bands;    // those shown as red, green and blue: "4, 3, 2"
  // Without classes: the mean absolute error that gets the full kMistakeColor.
  double largest_error = 0;
  std::optional<ColorRamp> ramp;  // of a quantity
};

// The windows depend only on the dataset and the network, and between them show as many classes as they can. The
// weights are the model's: `engine` only lends its devices, so neither training nor a debugger notices.
SamplePictures draw_samples(const Engine& engine, const Model& model, const Dataset& dataset, int64_t step,
                            std::string purpose);

}  // namespace delta::ml
