// Scores a model against the config's test section: the work of `delta test`.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/layers/layering.h"
#include "ml/metrics/evaluation.h"
#include "ml/model/model.h"
#include "ml/prediction/thresholds.h"

namespace delta::ml {

struct TestRequest {
  std::filesystem::path model;
  const config::Config& config;
  // The values that came from flags or --set. A config file's evaluate section is for `delta evaluate`, so only these
  // can ask for averaging or thresholds.
  std::span<const config::Override> overrides;
};

struct ImageScores {
  std::string image;
  int64_t pixels = 0;
  // accuracy, and mean_iou without the scarce classes; or rmse, mae, bias and r2. Those that are defined.
  Figures figures;
  std::vector<ClassScores> classes;
  std::vector<int> scarce;
  std::optional<double> unfamiliar_share;  // if the model can tell
};

// The task turns the evaluation into figures, a table or JSON.
struct TestResult {
  TaskPtr task;
  imagery::ClassTable classes;
  Evaluation evaluation;
  std::vector<ImageScores> images;  // the worst first, by accuracy or RMSE
  // By class. Unset for a scarce one, and for all if the model gives no probabilities.
  std::vector<std::optional<ThresholdScores>> best_thresholds;
  // The labelled pixels on ground that the model or a partner was trained on. Unset if their records cannot tell.
  std::optional<int64_t> trained_pixels;
};

// Throws if the config names none.
void check_has_test_data(const config::Config& config);

// In a cluster all ranks must call it, and each gets the result.
TestResult test(const TestRequest& request);
// For a caller who keeps the model from load_model_for() or load_for_mapping().
TestResult test(const Model& model, const TestRequest& request);

// What `delta test` prints, without and with --json.
std::string report_text(const TestResult& result);
config::Value report_fields(const TestResult& result);

}  // namespace delta::ml
