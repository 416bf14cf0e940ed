// Reads the pixels of an opened set once: what counts, what the labels hold, and the bands' statistics.
#pragma once

#include <string>

#include "imagery/scenes/band_statistics.h"
#include "ml/survey/opening.h"
#include "ml/survey/seen_imagery.h"

namespace delta::ml {

struct Scan {
  std::vector<LabelledScene> scenes;  // without those that have a fault
  imagery::BandStatistics statistics;
  imagery::BandStatistics statistics_after_steps;
  int64_t not_finite = 0;  // pixels
};

// `census` is null if there are no labels. The second statistics are taken only if there are `steps`.
// `unfamiliar`, unless null, looks at each scene while its blocks are still cached.
Scan scan_set(const OpenedSet& set, const DatasetSettings& settings, Census* census,
              const imagery::PreprocessingSteps& steps, UnfamiliarScenes* unfamiliar, const std::string& purpose);

}  // namespace delta::ml
