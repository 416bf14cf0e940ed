// What `delta classify` and `delta evaluate` print once the images are done: tables, or with --json one object.
#pragma once

#include "ml/prediction/map_scores.h"
#include "subcommands/command.h"
#include "workflows/mapping/batch_outcome.h"

namespace delta::cli {

struct MappingReport {
  const ml::BatchOutcome& outcome;
  const imagery::ClassTable& classes;
  std::vector<std::string> batch_files;   // those that belong to no one image
  const ml::MapScores* scores = nullptr;  // if labels were scored
};

// Throws afterwards if an image has failed.
void print_report(const Invocation& invocation, const MappingReport& report);

}  // namespace delta::cli
