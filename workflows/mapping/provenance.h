// Stamps outputs with a fingerprint of the model, the input and the options, so that a batch can be continued.
#pragma once

#include <optional>
#include <string>

#include "base/fingerprint.h"
#include "imagery/scenes/scene.h"
#include "workflows/mapping/map_job.h"

namespace delta::ml {

// Of all that a batch's maps share. The tile size and the threads are not in it, since no map depends on them.
Fingerprint fingerprint_of_batch(const Model& model, const MapSettings& settings);

// Those of one image's outputs.
class Stamps {
 public:
  Stamps(Fingerprint batch, const imagery::Scene& scene, const MapSettings& settings);

  std::string of(const OutputFile& file) const;
  // Stricter, for going on from unfinished work: it also changes with the program, the tile size and any write to an
  // input, even one that leaves its time of change as it was.
  std::string of_work() const { return work_.text(); }

  // The job without those of its files that are there with the stamp that they would get now.
  MapJob rest_of(MapJob job) const;

 private:
  Fingerprint shared_;
  Fingerprint work_;
  imagery::Size size_;
  std::optional<imagery::Measure> simplify_;
};

}  // namespace delta::ml
