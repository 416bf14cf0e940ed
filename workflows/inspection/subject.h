// What `delta build` and `delta data` look at: a config's network and plan, with the data of one of its sections.
#pragma once

#include <optional>
#include <string>

#include "ml/planning/plan.h"

namespace delta::ml {

enum class Target { train, validate, test, evaluate };

const config::Type<Target>& target_type();
std::string name_of(Target target);

// The first of train, test and evaluate for which the config names data.
std::optional<Target> first_target_with_data(const config::Config& config);

struct Subject {
  std::string network_name;
  Plan plan;
  // The target's. For `evaluate` the scenes have no labels, and without data there are none.
  Dataset data;
};

// Bands, classes and preprocessing are those of the training data, or the target's own if there is none.
Subject open_subject(config::Config& config, Engine& engine, Target target);

struct GivenCounts {
  std::optional<int64_t> bands;
  std::optional<int64_t> classes;
};

// Opens no data. What neither `given`, the config nor the network says is assumed, and that is said.
Subject bare_subject(config::Config& config, const GivenCounts& given);

// The program that the target runs. For all but training, its window is the one that the largest scene would get.
Graph graph_for(const Subject& subject, Engine& engine, Target target);

}  // namespace delta::ml
