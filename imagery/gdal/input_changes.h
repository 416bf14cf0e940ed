// Notices a raster that is rewritten while it is being read, which would mix old pixels with new ones.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/system/file.h"
#include "imagery/gdal/gdal_dataset.h"

namespace delta::imagery {

class InputChanged : public Error {
 public:
  explicit InputChanged(const std::filesystem::path& file);
};

// Asking a server about a file takes as long as opening it.
enum class Servers { asked, not_asked };

// While this lives, each file behind a raster that any thread opens is noted as it first was. One that is made later
// takes over until it ends.
class WatchedInputs {
 public:
  WatchedInputs();
  ~WatchedInputs();
  WatchedInputs(const WatchedInputs&) = delete;
  WatchedInputs& operator=(const WatchedInputs&) = delete;

  // Throws InputChanged. A file that is gone is no change, since reading it has either worked or failed.
  void check(Servers servers = Servers::asked) const;
  // For a loop: checks the local files, but so seldom that it takes no time to speak of.
  void check_now_and_then();

 private:
  friend bool note_input(const std::filesystem::path& name);
  friend void note_inputs_behind(const GdalDataset& dataset);

  struct File {
    std::optional<FileVersion> version;
    std::string remote_name;  // GDAL's; empty for a local file
    bool was_opened = false;
  };

  static void note(const std::filesystem::path& name);

  WatchedInputs* outer_;
  std::map<std::filesystem::path, File> files_;
  std::chrono::steady_clock::time_point next_check_;
};

// Checks the newest WatchedInputs, if there is one. Call it before a result is saved.
void check_inputs_unchanged(Servers servers = Servers::asked);

// For open_raster(): the first before it opens, and the second afterwards if the first gave true.
bool note_input(const std::filesystem::path& name);
void note_inputs_behind(const GdalDataset& dataset);

}  // namespace delta::imagery
