// The keys of `delta review`. None has a default here, since every run's saved config would then list it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/config.h"

namespace delta::ml {

inline constexpr const char* kSuspectLayer = "suspect_labels";
inline constexpr const char* kNextLayer = "label_next";

const config::OptionList& review_options();

namespace option {

extern const config::Option<std::string> kReviewOutput;
extern const config::Option<std::vector<std::string>> kReviewLayers;
extern const config::Option<int64_t> kReviewFolds;
extern const config::Option<int64_t> kReviewSteps;
extern const config::Option<double> kReviewTimeLimit;

}  // namespace option
}  // namespace delta::ml
