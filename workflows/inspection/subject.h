// What `delta build` and `delta data` look at: a config's plan, with the data of one of its sections.
#pragma once

#include <optional>
#include <string>

#include "delta/engine.h"
#include "ml/planning/plan.h"

namespace delta::ml {

enum class Target { train, validate, test, evaluate };

// Unset for any other word, such as "auto".
std::optional<Target> target_named(const std::string& name);
std::string name_of(Target target);

// The first of train, test and evaluate for which the config names data.
std::optional<Target> first_target_with_data(const config::Config& config);

struct Subject {
  Plan plan;
  // The target's. For `evaluate` the scenes have no labels, and without data there are none.
  Dataset data;
};

// Bands, classes and preprocessing are those of the training data, or the target's own if there is none.
Subject open_subject(config::Config config, Engine& engine, Target target);

// Opens no data. What neither the caller, the config nor the network says is assumed, with a note.
Subject bare_subject(const config::Config& config, std::optional<int64_t> bands, std::optional<int64_t> classes);

// The graph that classifies these images.
Graph mapping_graph(const Plan& plan, const Shape& images);

}  // namespace delta::ml
