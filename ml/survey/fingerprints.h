// What a run's data held, in a form that tells later which scenes have come, gone or changed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ml/data/dataset.h"

namespace delta::ml {

struct SceneFingerprint {
  std::string name;  // of the image's file, which serves only to word a change
  std::string content;
};

// By purpose: "training", "validation" or "test".
using DataFingerprints = std::map<std::string, std::vector<SceneFingerprint>>;

std::vector<SceneFingerprint> fingerprints_of(const Dataset& dataset);
// Then only a survey of all the ground can be compared with them.
bool cover_all_ground(const DataFingerprints& data);
// One for a whole set, in its order.
std::string combined(const std::vector<SceneFingerprint>& scenes);

// A line for each kind of change in each set. Files that were only moved, renamed or compressed anew are the same.
std::vector<std::string> describe_changes(const DataFingerprints& before, const DataFingerprints& now);

std::string fingerprints_as_text(const DataFingerprints& data);
DataFingerprints read_fingerprints(const std::string& text);

}  // namespace delta::ml
