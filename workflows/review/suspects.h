// The labels that models which did not see them dispute, and the objects that seem to have been left undrawn.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "imagery/vectors/feature_writer.h"
#include "ml/opinions/undrawn.h"

namespace delta::ml {

struct Suspect {
  enum class Kind { feature, patch, undrawn };

  Kind kind = Kind::feature;
  double score = 0;  // from 0 to 1
  // Class indices; for a quantity, its values.
  double labelled = 0;
  double suggested = 0;
  std::string reason;
  std::filesystem::path file;  // of the labels
  std::optional<int64_t> id;   // of a feature, in that file
  std::filesystem::path image;
  int64_t pixels = 0;
  imagery::FeatureGeometry geometry;
};

const char* to_string(Suspect::Kind kind);

struct Suspects {
  std::vector<Suspect> list;  // the most urgent first
  int64_t judged_pixels = 0;
  int64_t features = 0;  // none for masks
  int64_t judged_features = 0;
  std::vector<std::string> unjudged_classes;
  int64_t unlisted_patches = 0;  // the least urgent, if there were very many
  std::vector<DrawnLook> looks;  // of the classes that are drawn on a background
};

// A scratch file may be made beside `output`.
Suspects find_suspects(Jury& jury, const std::filesystem::path& output);

void write_suspect_labels(imagery::FeatureWriter& file, const Suspects& suspects, const Dataset& data);

}  // namespace delta::ml
