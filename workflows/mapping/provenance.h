// Knows which outputs an earlier run has made, and from what, so that a batch can be continued. Each is stamped with a
// fingerprint of the model, the input and the options.
#pragma once

#include <optional>
#include <string>

#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include "base/fingerprint.h"
#include "cluster/shards/record_log.h"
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

// Lists the outputs that a command has put in place, until it ends. After a kill, the same command knows them for its
// own, and goes on from them where it would otherwise refuse them.
// Each process has its own file, which is named after the first map that it writes. Ranks and shards need no more.
class BatchLog {
 public:
  // Of the model and the options. What was made with others is never taken up.
  explicit BatchLog(Fingerprint batch) : batch_(batch) {}

  const Fingerprint& batch() const { return batch_; }

  // Takes up the file that a dead run named after this job's map, if there is one.
  void look_beside(const MapJob& job);
  bool continues_dead_run() const { return !inherited_.empty(); }
  // Whether a dead run wrote the file that is there.
  bool wrote(const std::filesystem::path& output) const;
  // Whether it got as far as committing this job's outputs, from the inputs as they are now.
  bool has_reached(const MapJob& job, const Stamps& stamps) const;

  // Lists the job's outputs, and then has `commit` put them in place.
  void commit(const MapJob& job, const Stamps& stamps, const std::function<void()>& commit);
  // Lets another process remove the file.
  void release() { own_.reset(); }
  // For a command that has come to its end: removes all that it and dead runs kept for these maps.
  void clear_up(const std::vector<MapJob>& jobs, std::span<const ImageOutcome> images);

 private:
  Fingerprint batch_;
  std::set<std::string> inherited_;
  std::unique_ptr<RecordLog> own_;
};

}  // namespace delta::ml
