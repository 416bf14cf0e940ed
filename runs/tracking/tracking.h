// Mirrors a run folder, while it is being written, in MLflow and in TensorBoard's event files.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "config/config.h"

namespace delta::ml {

// Before any work: throws for bad settings, and says so where MLflow is asked for but no server is named.
void check_tracking(const config::Config& config);

class Tracking {
 public:
  // The folder must hold a run already.
  Tracking(const config::Config& config, const std::filesystem::path& run_folder);
  ~Tracking();
  Tracking(const Tracking&) = delete;
  Tracking& operator=(const Tracking&) = delete;

  // The folder's files have changed. Never blocks or throws.
  void refresh();
  // The run's status is final. Waits a few seconds at most for a server that is down or slow, and longer only while an
  // upload advances; a bucket gets its usual patience. Says how to send what is left. Never throws.
  void close();

  class Follower;

 private:
  std::vector<std::unique_ptr<Follower>> followers_;
};

}  // namespace delta::ml
