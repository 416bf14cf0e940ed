// The keys of a managed job: when it evaluates, what it exports, and what it tells a tuning service.
#pragma once

#include "config/config.h"

namespace delta::ml {

void declare_job(config::Schema& schema);

// Whether any key under `job` is set.
bool describes_job(const config::Config& config);

namespace option {

extern const config::Option<double> kEvaluationDelay;
extern const config::Option<std::string> kJobMetric;
extern const config::Option<std::string> kExportName;
extern const config::Option<int64_t> kExportsToKeep;

}  // namespace option
}  // namespace delta::ml
