// Mirrors a run's figures in an event file for TensorBoard.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "runs/folder/stored_run.h"

namespace delta::ml {

bool is_event_file_of(const std::string& run_id, const std::filesystem::path& file);

class EventFile {
 public:
  explicit EventFile(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // The first call writes the run's whole history to a new file, in place of those of its earlier starts. Later ones
  // append, since TensorBoard follows a file that it has open.
  void update(const StoredRun& run);
  // Of the file that the last update wrote.
  const std::filesystem::path& path() const { return path_; }

 private:
  void begin(const StoredRun& run, const std::string& events);

  std::filesystem::path folder_;
  std::filesystem::path path_;  // empty unless it is known to end with a whole record
  std::map<std::string, int64_t> last_steps_;
};

}  // namespace delta::ml
