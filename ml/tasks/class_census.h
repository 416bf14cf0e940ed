// Counts the label codes of a set of scenes, and decides which are classes, which unlabelled and which mistakes.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "imagery/labels/label_noise.h"
#include "imagery/labels/labels.h"
#include "imagery/rasters/classes.h"
#include "imagery/rasters/settings.h"

namespace delta::ml {

class LabelCensus {
 public:
  // More distinct values than this are an image or a blurred mask, far more often than they are classes.
  static constexpr size_t kMostFoundClasses = 128;

  // With no `declared` classes, every code that is not ignored, negative or a customary "no label" becomes one.
  LabelCensus(imagery::ClassTable declared, imagery::LabelEncoding encoding, imagery::LabelSettings settings,
              imagery::LabelNames names);

  // Counts the codes of the pixels that are set in `counted`, and clears those that turn out to be unlabelled. The
  // codes of pixels that do not count become kNoCode, so that a fingerprint does not depend on them.
  void add(std::span<imagery::LabelCode> codes, std::span<uint8_t> counted, int64_t columns);
  // Throws if the codes added since the last call hold a mistake.
  void end_scene(const imagery::Labels& labels);

  // After the last scene: takes the customary "no label" codes out of the classes, which only the whole set can tell.
  // Gives whether there were any, whose pixels add() has then left as counted.
  bool drop_ignore_codes();

  imagery::ClassTable classes() const;
  std::vector<int64_t> class_pixels() const;
  // Tells the user of codes that were taken as unlabelled without being listed so. Throws if that leaves only 0.
  void report() const;

 private:
  using Counts = std::map<imagery::LabelCode, int64_t>;

  enum class Kind { labelled, customary, unlabelled };

  Kind count(imagery::LabelCode code, int64_t pixels);
  std::string format_code(imagery::LabelCode code) const;
  std::string format_counts(const Counts& counts) const;

  imagery::ClassTable declared_;
  imagery::LabelEncoding encoding_;
  imagery::LabelSettings settings_;
  imagery::LabelNames names_;
  imagery::ClassLookup lookup_;
  Counts labelled_;
  Counts customary_;
  Counts negative_;
  Counts unknown_;
  imagery::CodeTally tally_;
  size_t codes_checked_ = 0;
  bool too_many_ = false;
};

}  // namespace delta::ml
