#include "imagery/gdal/input_changes.h"

#include <cpl_vsi.h>
#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>

#include "base/files/buckets.h"
#include "base/files/unfinished_files.h"
#include "imagery/gdal/files_behind.h"
#include "imagery/gdal/gdal_api.h"
#include "imagery/gdal/locations.h"

namespace delta::imagery {
namespace {

using Clock = std::chrono::steady_clock;

std::mutex watch_mutex;
WatchedInputs* newest_watch = nullptr;

// GDAL keeps the answer, and opening the file asks the same.
std::optional<FileVersion> remote_version(const std::string& name) {
  const GdalFailures silenced;
  VSIStatBufL status{};
  if (VSIStatL(name.c_str(), &status) != 0) return std::nullopt;
  return FileVersion{.bytes = status.st_size, .written = status.st_mtime};
}

std::optional<FileVersion> fresh_remote_version(const std::string& name) {
  VSICurlPartialClearCache(name.c_str());
  return remote_version(name);
}

bool has_changed_on_server(const std::string& name, const FileVersion& first) {
  const std::optional<FileVersion> now = fresh_remote_version(name);
  if (!now || now->has_contents_of(first)) return false;
  if (now->bytes != first.bytes) return true;
  // Some servers give the present as every file's time, in whole seconds.
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  return fresh_remote_version(name).value_or(*now).written == now->written;
}

}  // namespace

InputChanged::InputChanged(const fs::path& file)
    : Error(fmt::format("'{}' was changed while delta was reading it, so the result would mix old and new data",
                        file.string()),
            "wait until nothing writes to it, and run the command again") {}

WatchedInputs::WatchedInputs() {
  const std::lock_guard lock(watch_mutex);
  outer_ = std::exchange(newest_watch, this);
}

WatchedInputs::~WatchedInputs() {
  const std::lock_guard lock(watch_mutex);
  newest_watch = outer_;
}

void WatchedInputs::check(Servers servers) const {
  const std::lock_guard lock(watch_mutex);
  for (const auto& [path, file] : files_) {
    if (!file.version || (!file.remote_name.empty() && servers == Servers::not_asked)) continue;
    const bool has_changed = file.remote_name.empty()
                                 ? !file_version(path).value_or(*file.version).has_contents_of(*file.version)
                                 : has_changed_on_server(file.remote_name, *file.version);
    if (has_changed) throw InputChanged(path);
  }
}

void WatchedInputs::check_now_and_then() {
  constexpr std::chrono::milliseconds kLeastPause(200);
  constexpr int kPauseForEachCheck = 200;
  const Clock::time_point start = Clock::now();
  if (start < next_check_) return;
  check(Servers::not_asked);
  next_check_ = start + std::max<Clock::duration>(kLeastPause, kPauseForEachCheck * (Clock::now() - start));
}

void WatchedInputs::note(const fs::path& name) {
  const fs::path path = file_holding(name);
  File file;
  if (is_remote(path)) {
    // A URL may need its query, which `path` lacks.
    file.remote_name = gdal_name(public_name(name) == path ? name : path);
    file.version = remote_version(file.remote_name);
  } else {
    file.version = file_version(path);
  }
  std::error_code absent;
  // A folder changes with each file that is put into it.
  if (!file.version || fs::is_directory(path, absent)) return;
  const std::lock_guard lock(watch_mutex);
  if (newest_watch == nullptr) return;
  File& known = newest_watch->files_[path];
  if (!known.version) known = {file.version, file.remote_name, known.was_opened};
}

void check_inputs_unchanged(Servers servers) {
  if (newest_watch != nullptr) newest_watch->check(servers);
}

bool note_input(const fs::path& name) {
  {
    const std::lock_guard lock(watch_mutex);
    if (newest_watch == nullptr || is_unfinished_file(name)) return false;
    if (std::exchange(newest_watch->files_[name].was_opened, true)) return false;
  }
  WatchedInputs::note(name);
  return true;
}

void note_inputs_behind(const GdalDataset& dataset) {
  const fs::path name = GDALGetDescription(dataset.get());
  const std::string_view driver = driver_of(dataset.get());
  // Asking these for their files has them look for every vendor's metadata, and only a mask has pixels.
  if (driver == "GTiff" || driver == "JP2OpenJPEG" || driver == "PNG" || driver == "JPEG") {
    if (!is_gdal_name(name)) return WatchedInputs::note(name.string() + ".msk");
    if (name.native().starts_with("/vsi")) return;
  }
  for (const fs::path& file : files_behind(dataset)) {
    // A VRT may name thousands of files on a server, of which few are read.
    if (!is_made_by_viewers(file) && !is_remote(file)) WatchedInputs::note(file);
  }
}

}  // namespace delta::imagery
