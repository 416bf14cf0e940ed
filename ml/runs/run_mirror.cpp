#include "ml/runs/run_mirror.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "base/atomic_file.h"
#include "base/fingerprint.h"
#include "base/log.h"
#include "base/places.h"
#include "base/staging.h"
#include "ml/runs/checkpoint_files.h"
#include "ml/runs/run_files.h"
#include "ml/runs/run_record.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// As often as the tables are refreshed.
constexpr std::chrono::seconds kPause(10);
constexpr const char* kWordFileName = ".delta-word";

fs::path create_place_for(const std::string& url) {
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
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return "";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool marks_run(const fs::path& name) { return name == kRunRecordName || *name.begin() == kCheckpointsFolder; }

// Maps that the user keeps beside the run may be huge.
bool is_needed_locally(const fs::path& name) {
  return name.extension() != ".tif" && name.extension() != ".tiff" && name.extension() != ".gpkg";
}

int64_t newest_step_in(const fs::path& run_folder) {
  const std::vector<CheckpointFile> files = list_checkpoints(run_folder);
  return files.empty() ? 0 : files[0].step;
}

}  // namespace

RunMirror::RunMirror(std::string url, bool may_continue)
    : url_(std::move(url)), place_(create_place_for(url_)), folder_(place_ / fs::path(url_).filename()), lock_(place_) {
  fetch(may_continue);
}

std::string RunMirror::url_of(const fs::path& name) const { return url_ + "/" + name.string(); }

// What a killed job or a failed upload has left here counts only if no other job has had the run since.
bool RunMirror::holds_unsent_work() const {
  if (!word_found_ || !is_file(place_ / kWordFileName) || read_file(place_ / kWordFileName) != *word_found_)
    return false;
  // The run may also have been copied out, continued and copied back.
  const std::optional<RunRecord> here = read_record(folder_);
  const std::optional<RunRecord> there = read_record(url_);
  return here && there && here->id == there->id && here->starts.size() >= there->starts.size() &&
         newest_step_in(folder_) >= newest_step_in(url_);
}

void RunMirror::fetch(bool may_continue) {
  word_found_ = read_object(url_of(kLockFileName));
  const std::vector<fs::path> names = names_below(url_);
  const bool holds_run = std::ranges::any_of(names, marks_run);
  if (!names.empty() && !(holds_run && may_continue)) {
    throw Error(fmt::format("the run folder '{}' is occupied", url_),
                holds_run ? "add --resume to continue its run, or name a new folder with --output-dir"
                          : "name a new or empty folder with --output-dir");
  }
  if (holds_unsent_work()) {
    word_ = word_found_.value();
    log::note(fmt::format("Going on from this machine's copy of {}, which no other job has had since", url_));
  } else {
    if (is_file(place_ / kWordFileName) && is_folder(folder_)) {
      const fs::path aside = place_for_unsent(url_) += ".superseded";
      remove_folder(aside);
      fs::create_directories(aside.parent_path());
      fs::rename(folder_, aside);
      log::note(
          fmt::format("This machine's earlier copy of {} is out of date, and is now in {}", url_, aside.string()));
    }
    remove_file(place_ / kWordFileName);
    remove_folder(folder_);
    word_ = new_run_id();
  }
  for (const fs::path& name : names) {
    if (is_file(folder_ / name)) {
      sent_[name] = "unknown";
    } else if (is_needed_locally(name) && download_file(url_of(name), folder_ / name)) {
      sent_[name] = version_of(folder_ / name);
    }
  }
}

void RunMirror::claim() {
  const std::optional<std::string> word = read_object(url_of(kLockFileName));
  if (word == word_) {
    word_found_ = word;
    return;
  }
  if (word != word_found_) {
    throw Error(fmt::format("the run '{}' has been {} while this job worked on it", url_,
                            word ? "taken over by another job" : "removed"),
                "let only one job at a time use a run folder");
  }
  write_file(place_ / kWordFileName, word_);
  write_object(url_of(kLockFileName), word_);
  word_found_ = word_;
}

void RunMirror::send_changes(bool removes) {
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
  if (!removes) return;
  std::erase_if(sent_, [&](const auto& entry) {
    if (is_file(folder_ / entry.first)) return false;
    before_writing();
    remove_object(url_of(entry.first));
    return true;
  });
}

void RunMirror::upload() { send_changes(true); }

void RunMirror::keep_uploading() {
  follower_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any alarm;
    while (!alarm.wait_for(lock, stop, kPause, [&] { return stop.stop_requested(); })) {
      try {
        // It may have missed the checkpoint that replaces an old one, so it removes none.
        send_changes(false);
      } catch (const std::exception& error) {
        log::warning(fmt::format("the run's files in the bucket are behind: {}", error.what()),
                     "the run ends if its next checkpoint cannot be uploaded either");
      }
    }
  });
}

void RunMirror::close() {
  follower_ = {};
  upload();
  remove_folder(place_);
}

}  // namespace delta::ml
