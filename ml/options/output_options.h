// The keys that say what classifying writes. They are the flags of `delta classify` too.
#pragma once

#include "config/config.h"
#include "imagery/polygons/sieve.h"

namespace delta::ml {

const config::OptionList& output_options();

// As the user writes it.
struct NamedThreshold {
  std::string name;  // or the class's value
  double probability = 0;
};

namespace option {

extern const config::Option<std::string> kEvaluationOutput;
extern const config::Option<std::string> kEvaluationProbabilities;
extern const config::Option<std::string> kConfidence;
extern const config::Option<std::string> kNovelty;
extern const config::Option<std::string> kUnfamiliar;
extern const config::Option<std::string> kPolygons;
extern const config::Option<std::string> kPolygonFormat;
extern const config::Option<imagery::Measure> kMinArea;
extern const config::Option<imagery::Measure> kSimplify;
extern const config::Option<std::string> kAreas;
extern const config::Option<std::string> kQuicklook;
extern const config::Option<std::string> kMappedArea;
extern const config::Option<bool> kSkipExisting;
extern const config::Option<bool> kAverageViews;
extern const config::Option<std::vector<std::string>> kPartners;
extern const config::Option<std::vector<NamedThreshold>> kThresholds;

}  // namespace option
}  // namespace delta::ml
