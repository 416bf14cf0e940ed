// Lists the labels that may be wrong or missing, and the places to label next: the work of `delta review`.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "workflows/review/label_next.h"
#include "workflows/review/suspects.h"

namespace delta::ml {

struct ReviewRequest {
  // Optional: a model, a run folder, or the folder of a cross-validation.
  std::filesystem::path model;
  bool overwrite = false;
  // review.time_limit counts from here.
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

struct Review {
  std::filesystem::path output;
  imagery::ClassTable classes;  // none for a quantity
  int64_t labelled_pixels = 0;
  int64_t models = 0;          // of folds
  std::vector<int64_t> steps;  // of each, unless they are a cross-validation's
  // Each is unset if review.layers leaves it out.
  std::optional<Suspects> suspects;
  std::optional<NextPlaces> places;
};

// Writes review.output. If `config` names no images, the data is that of the model's run.
Review review(const config::Config& config, const ReviewRequest& request);

// A suspect's class by name, or its value.
std::string label_text(const Review& review, double label);

// What the command prints, without and with --json.
std::string review_text(const Review& review);
config::Value review_fields(const Review& review);

}  // namespace delta::ml
