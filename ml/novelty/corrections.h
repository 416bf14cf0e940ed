// Finds the likely cause of a scene's being unfamiliar, by trying which correction makes a sample of it familiar.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "imagery/vectors/area.h"
#include "ml/data/inputs.h"

namespace delta::ml {

// Either the values change, to (value + offset) * scale, or the bands' order does.
struct Correction {
  double offset = 0;
  double scale = 1;
  std::string source;      // whose values change; empty for all bands
  std::vector<int> order;  // for each of the image's bands, the one that holds what it should
};

// Whether a band is the source's, as all are if that is empty.
bool is_of_source(const imagery::BandInfo& band, const std::string& source);

// Unset if none makes the scene about as familiar as the training imagery is. `area` may be null.
std::optional<Correction> find_correction(const imagery::Scene& scene, const InputDescription& inputs,
                                          const imagery::AreaOnGrid* area);

}  // namespace delta::ml
