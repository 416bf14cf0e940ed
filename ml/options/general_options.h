// The keys for threads, GPUs and debugging, and what reading a whole config back from its text needs.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "delta/graph/graph.h"

namespace delta::ml {

int thread_count(const config::Config& config);
config::OptionList debug_options();

// The sections that take what they do not set from `dataset`.
std::vector<std::string> inheriting_sections();

// The config as a tree that depends on no other file, variable or working directory, and the way back.
config::Value self_contained(config::Config config);
config::Config config_from(const config::Schema& schema, const config::Value& tree);

namespace option {

extern const config::Option<int64_t> kThreads;
extern const config::Option<int64_t> kGpus;
extern const config::Option<bool> kCudaGraphs;
extern const config::Option<bool> kStep;
extern const config::Option<std::vector<std::string>> kWatch;
extern const config::Option<std::vector<Phase>> kTrace;

}  // namespace option
}  // namespace delta::ml
