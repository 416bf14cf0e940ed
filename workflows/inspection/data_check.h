// `delta validate`: checks a config's data as training would, says what each image holds, and lists every fault.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "config/config.h"
#include "imagery/scenes/band_statistics.h"
#include "ml/data/dataset.h"
#include "ml/splits/overlap.h"

namespace delta::ml {

// What one scene holds, or all of a set.
struct Contents {
  imagery::BandStatistics bands;
  std::vector<int64_t> class_pixels;  // one count, for labels without classes
  int64_t pixels = 0;
  std::optional<Units> label_values;  // for labels that hold numbers
};

struct CheckedSet {
  std::string purpose;  // "training", "validation" or "test"
  Dataset dataset;      // without the scenes that have faults
  Contents total;
  std::vector<Contents> scenes;
};

struct SharedGround {
  std::string purpose;
  std::string other_purpose;
  std::vector<Overlap> overlaps;
};

struct DataCheck {
  std::vector<CheckedSet> sets;
  std::vector<SharedGround> shared_ground;  // for each pair of sets
  std::vector<log::Finding> findings;       // the warnings and errors, which have been logged too
};

// Reading takes long, so each part can be heard of as soon as it is done.
struct DataCheckRequest {
  std::function<void(const CheckedSet&)> on_scene;  // it is the last of the set's so far
  std::function<void(const CheckedSet&)> on_set;
  std::function<void(const SharedGround&)> on_pair;
};

// Faults in the data are findings, and are not thrown.
DataCheck check_data(config::Config config, const DataCheckRequest& request = {});

std::string last_scene_text(const CheckedSet& set);
std::string report_text(const CheckedSet& set);
std::string report_text(const SharedGround& shared);
config::Value report_fields(const DataCheck& check);

}  // namespace delta::ml
