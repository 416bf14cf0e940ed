// NASA DELTA's keys for classifying, and those of its keys that describe a machinery which delta does not have.
#pragma once

#include "config/config.h"

namespace delta::ml {

void declare_nasa_keys(config::Schema& schema);

// Acts on general.verbose, and says which of the user's settings have no effect here, and why.
void heed_nasa_keys(const config::Config& config);

namespace option {

extern const config::Option<bool> kProbabilityImage;
extern const config::Option<int64_t> kOverlap;
extern const config::Option<std::vector<std::string>> kRegions;
extern const config::Option<config::Value> kClassifyMetrics;
extern const config::Option<std::string> kRegionFolder;

}  // namespace option
}  // namespace delta::ml
