// Every key that a config may hold.
#pragma once

#include "config/config.h"
#include "ml/options/general_options.h"

namespace delta::ml {

const config::Schema& config_schema();

// Applies the keys that concern the whole process, such as its threads. Each front end does so with what it has loaded.
config::Config put_into_effect(config::Config config);

// The config as a run saves it: complete, and independent of other files, the environment and the working directory.
config::Value resolved_config(config::Config config);

// Without signatures and passwords, for showing it.
config::Config shareable(config::Config config);

// Whether a key only says where a run computes, what it logs, or how its model is used, and so cannot affect its
// result.
bool is_incidental(std::string_view key);

// How an option's value has changed: "5 -> 10". Of long values it shows where they begin to differ, with a little of
// what comes before.
std::string describe_difference(const config::Value& before, const config::Value& now);

// The table of keys in docs/config.md.
std::string config_reference();

}  // namespace delta::ml
