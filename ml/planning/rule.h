// What a planning rule works with. A rule is a function of a Draft, and plan.cpp lists the rules in their order.
#pragma once

#include <string>

#include "ml/options/data_options.h"
#include "ml/options/training_options.h"
#include "ml/planning/plan.h"

namespace delta::ml {

struct Draft {
  const PlanRequest& request;
  const Survey& survey;
  const Machine& machine;
  Plan& plan;
  // A copy of the request's, with the decisions so far. Rules only read it.
  config::Config config;

  // Whether delta's recipe applies, and not the request's defaults.
  bool uses_recipe() const { return config.get(option::kPlan); }
  int64_t bands() const { return std::ssize(survey.training.inputs.bands); }

  // Decides a key, unless the user has set it or an alternative to it.
  void suggest(const config::AnyOption& key, const config::Value& value, std::string reason);
  // Decides keys in any case.
  void impose(const Decisions& decisions);
  void remark(std::string message, std::string hint = {}) { plan.remarks.push_back({message, hint}); }
  // Only if the user has set the key.
  void remark_no_effect(const config::AnyOption& key, const std::string& reason);
};

// The tiles or chunks in one pass over the training data.
int64_t count_samples(const Draft& draft);

inline constexpr int64_t kSmallestPlannedBatch = 8;

}  // namespace delta::ml
