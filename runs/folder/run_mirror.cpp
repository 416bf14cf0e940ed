#include "runs/folder/run_mirror.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/files/staging.h"
#include "base/fingerprint.h"
#include "base/log.h"
#include "base/periodic.h"
#include "base/system/file.h"
#include "formats/model_file.h"
#include "runs/folder/run_folder.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// As often as the tables are refreshed.
constexpr std::chrono::seconds kPause(10);
constexpr const char* kTokenFileName = ".delta-word";
constexpr const char* kOwnerFileName = ".delta-owner";

fs::path create_staging_folder(const std::string& url) {
  fs::path place = staging_folder() / "runs" / Fingerprint().add(url).text();
  fs::create_directories(place);
  return place;
}

bool is_hidden(const fs::path& name) {
  return std::ranges::any_of(name, [](const fs::path& part) { return part.native().starts_with('.'); });
}

// Relative, and sorted, which puts the best checkpoint before those that refer to it.
std::vector<fs::path> names_below(const fs::path& folder) {
  std::vector<fs::path> names;
  for (const FolderEntry& file : files_below(folder)) names.push_back(file.path.lexically_relative(folder));
  std::erase_if(names, is_hidden);
  return names;
}

// Empty if it is gone. A file that is replaced gets another inode.
std::string version_of(const fs::path& file) {
  const std::optional<FileVersion> version = file_version(file);
  return version ? fmt::format("{} {} {}", version->inode, version->bytes, version->written) : "";
}

bool marks_run(const fs::path& name) { return name == kRunRecordName || *name.begin() == kCheckpointsFolder; }

// The user's own files beside the run may be huge, and a copy that has grown old must never be uploaded over one.
bool is_runs_own(const fs::path& name) {
  constexpr std::array kFiles = {kRunRecordName, kRunConfigName,   kMetricsFileName, kProgressFileName,
                                 kSplitFileName, kSplitLayersName, kReportFileName,  kModelFileName};
  if (!name.has_parent_path()) return std::ranges::count(kFiles, name.native()) > 0;
  return *name.begin() == kCheckpointsFolder || *name.begin() == kEventsFolder ||
         (*name.begin() == kExportsFolder && name.filename() == kModelFileName);
}

int64_t newest_step_in(const fs::path& run_folder) {
  const std::vector<CheckpointFile> files = list_checkpoints(run_folder);
  return files.empty() ? 0 : files[0].step;
}

}  // namespace

RunMirror::RunMirror(std::string url, bool may_continue)
    : url_(std::move(url)),
      staging_(create_staging_folder(url_)),
      folder_(staging_ / fs::path(url_).filename()),
      lock_(staging_) {
  checked_names_in_bucket(may_continue);
  start_heartbeat();
  fetch(may_continue);
}

// Whoever last had this machine's lock has ended, so its heartbeat need not be waited for.
void RunMirror::start_heartbeat() {
  const fs::path file = staging_ / kOwnerFileName;
  const std::string owner = new_run_id();
  heartbeat_.emplace(url_, owner, is_file(file) ? read_file(file) : "", [this] { return owns_run_.load(); });
  write_file(file, owner);
}

std::string RunMirror::url_of(const fs::path& name) const { return url_ + "/" + name.string(); }

// What a killed job or a failed upload has left here counts only if no other job has had the run since.
bool RunMirror::holds_unsent_work() const {
  if (!token_found_ || !is_file(staging_ / kTokenFileName) || read_file(staging_ / kTokenFileName) != *token_found_)
    return false;
  // The run may also have been copied out, continued and copied back.
  const std::optional<RunRecord> here = read_record(folder_);
  const std::optional<RunRecord> there = read_record(url_);
  return here && there && here->id == there->id && here->starts.size() >= there->starts.size() &&
         newest_step_in(folder_) >= newest_step_in(url_);
}

std::vector<fs::path> RunMirror::checked_names_in_bucket(bool may_continue) const {
  std::vector<fs::path> names = names_below(url_);
  const bool holds_run = std::ranges::any_of(names, marks_run);
  if (!names.empty() && !(holds_run && may_continue)) {
    throw Error(fmt::format("the run folder '{}' is occupied", url_),
                holds_run ? "add --resume to continue its run, or name a new folder with --output-dir"
                          : "name a new or empty folder with --output-dir");
  }
  return names;
}

void RunMirror::fetch(bool may_continue) {
  token_found_ = read_object(url_of(kLockFileName));
  const std::vector<fs::path> names = checked_names_in_bucket(may_continue);
  if (holds_unsent_work()) {
    token_ = token_found_.value();
    log::note(fmt::format("Going on from this machine's copy of {}, which no other job has had since", url_));
  } else {
    if (is_file(staging_ / kTokenFileName) && is_folder(folder_)) {
      fs::path aside = place_for_unsent(url_) += ".superseded";
      while (path_exists(aside)) aside = place_for_unsent(url_) += ".superseded-" + new_run_id().substr(0, 6);
      fs::create_directories(aside.parent_path());
      fs::rename(folder_, aside);
      log::note(
          fmt::format("This machine's earlier copy of {} is out of date, and is now in {}", url_, aside.string()));
    }
    remove_file(staging_ / kTokenFileName);
    remove_folder(folder_);
    token_ = new_run_id();
  }
  for (const fs::path& name : names) {
    if (is_file(folder_ / name)) {
      sent_[name] = "unknown";
    } else if (is_runs_own(name) && download_file(url_of(name), folder_ / name)) {
      sent_[name] = version_of(folder_ / name);
    }
  }
}

void RunMirror::claim() {
  const std::optional<std::string> token = read_object(url_of(kLockFileName));
  if (token == token_) {
    token_found_ = token;
    return;
  }
  if (token != token_found_) {
    owns_run_ = false;
    throw Error(fmt::format("the run '{}' has been {} while this job worked on it", url_,
                            token ? "taken over by another job" : "removed"),
                "let only one job at a time use a run folder");
  }
  write_file(staging_ / kTokenFileName, token_);
  write_object(url_of(kLockFileName), token_);
  token_found_ = token_;
}

void RunMirror::upload(bool removes_old_files) {
  const std::lock_guard lock(mutex_);
  // The record is taken first and sent last, so that it never tells of more than the bucket has.
  const std::string record_version = version_of(folder_ / kRunRecordName);
  if (record_version.empty()) return;
  const std::string record = read_file(folder_ / kRunRecordName);
  const auto is_sent = [&](const fs::path& name, const std::string& version) {
    return sent_.contains(name) && sent_.at(name) == version;
  };
  bool has_claimed = false;
  const auto before_writing = [&] {
    if (!std::exchange(has_claimed, true)) claim();
  };
  const auto send_record = [&] {
    if (is_sent(kRunRecordName, record_version)) return;
    before_writing();
    write_object(url_of(kRunRecordName), record);
    sent_[kRunRecordName] = record_version;
  };
  // Without one, the other files would only make the folder look occupied.
  if (!sent_.contains(kRunRecordName)) send_record();
  for (const fs::path& name : names_below(folder_)) {
    const std::string version = version_of(folder_ / name);
    if (name == kRunRecordName || is_sent(name, version)) continue;
    before_writing();
    if (upload_file(folder_ / name, url_of(name))) sent_[name] = version;
  }
  send_record();
  if (!removes_old_files) return;
  std::erase_if(sent_, [&](const auto& entry) {
    if (is_file(folder_ / entry.first)) return false;
    before_writing();
    remove_object(url_of(entry.first));
    return true;
  });
}

void RunMirror::keep_uploading() {
  uploader_ = repeat_every(kPause, [this] {
    try {
      // It may have missed the checkpoint that replaces an old one, so it removes none.
      upload(false);
    } catch (const std::exception& error) {
      log::warning(fmt::format("the run's files in the bucket are behind: {}", error.what()),
                   "the run ends if its next checkpoint cannot be uploaded either");
    }
  });
}

void RunMirror::close() {
  uploader_ = {};
  upload();
  heartbeat_.reset();
  remove_folder(staging_);
}

}  // namespace delta::ml
