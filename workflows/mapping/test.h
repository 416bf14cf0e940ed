// Scores a model against the config's test section: the work of `delta test`.
#pragma once

#include <filesystem>

#include "config/config.h"
#include "ml/metrics/evaluation.h"
#include "ml/model/model.h"

namespace delta::ml {

struct TestRequest {
  std::filesystem::path model;
  const config::Config& config;
};

// The task turns the evaluation into figures, a table or JSON.
struct TestResult {
  TaskPtr task;
  imagery::ClassTable classes;
  Evaluation evaluation;
};

// Throws if the config names none.
void check_has_test_data(const config::Config& config);

// In a cluster all ranks must call it, and each gets the result.
TestResult test(const TestRequest& request);
// For a caller who keeps the model from load_model_for() or load_for_mapping().
TestResult test(const Model& model, const config::Config& config);

}  // namespace delta::ml
