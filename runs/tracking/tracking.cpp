#include "runs/tracking/tracking.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/files/staging.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/wording.h"
#include "runs/config/tracking_options.h"
#include "runs/folder/run_files.h"
#include "runs/tracking/event_file.h"
#include "runs/tracking/mlflow_mirror.h"
#include "runs/tracking/series.h"

namespace delta::ml {

// Keeps one tracker up with the folder. Each has its own thread, so that none holds up another.
class Tracking::Follower {
 public:
  virtual ~Follower() = default;

  void start() {
    thread_ = std::jthread([this](const std::stop_token& stop) { keep_up(stop); });
  }

  // Requests that come during an update or a pause make one more update.
  void request_update() {
    const std::lock_guard lock(mutex_);
    is_requested_ = true;
    changed_.notify_one();
  }

  // Calls stop(), and makes the last update.
  virtual void close() = 0;

 protected:
  // Does not throw. After a failure it gives the least pause before the next try, in seconds.
  virtual std::optional<double> update() = 0;
  // Waits for the update in progress, and begins no other. It must come before what update() uses is destroyed.
  void stop() { thread_ = {}; }

 private:
  void keep_up(const std::stop_token& stop) {
    // In seconds. Pauses double from the first to the longest, and a server may ask for more.
    constexpr double kFirstPause = 1;
    constexpr double kLongestPause = 30;
    constexpr double kLongestAskedPause = 600;
    double pause = kFirstPause;
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return is_requested_; }) && !stop.stop_requested()) {
      is_requested_ = false;
      lock.unlock();
      const std::optional<double> asked = update();
      lock.lock();
      if (asked) {
        is_requested_ = true;
        const std::chrono::duration<double> seconds(std::clamp(*asked, pause, kLongestAskedPause));
        changed_.wait_for(lock, stop, seconds, [] { return false; });
      }
      pause = asked ? std::min(2 * pause, kLongestPause) : kFirstPause;
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_requested_ = true;
  std::jthread thread_;
};

namespace {

namespace fs = std::filesystem;
using config::Config;
using Clock = std::chrono::steady_clock;

// How long the end of a run waits for the server. Schedulers allow about 30 seconds after their signal.
constexpr std::chrono::seconds kLastWait(8);
// The report changes all the time, and is large beside the figures.
constexpr std::chrono::minutes kFilesInterval(5);

bool mlflow_is_disabled(const Config& config) { return !config.find(option::kMlflowEnabled).value_or(true); }

std::optional<fs::path> named_event_folder(const Config& config) {
  if (config.value(option::kTensorboardFolder).text() == kDefaultPlace) return std::nullopt;
  return config.find(option::kTensorboardFolder);
}

bool writes_events(const Config& config) {
  return config.find(option::kTensorboardEnabled).value_or(named_event_folder(config).has_value());
}

std::string as_shell_word(const std::string& word) {
  if (word.find_first_of(" \t\n'\"\\$&|;<>()*?[]{}!#`~") == std::string::npos) return word;
  return "'" + replace_all(word, "'", "'\\''") + "'";
}

// Event files grow, and a bucket's objects cannot. So for a bucket they are written on the disk, and uploaded whole.
class EventFollower final : public Tracking::Follower {
 public:
  EventFollower(fs::path run_folder, const fs::path& events)
      : folder_(std::move(run_folder)),
        url_(is_bucket_url(events) ? events : fs::path()),
        local_(url_.empty() ? events : place_for_unsent(url_)),
        file_(local_) {}
  ~EventFollower() override { stop(); }

  void close() override {
    stop();
    const bool has_failed = update().has_value();
    if (url_.empty()) return;
    if (has_failed) {
      log::warning(
          fmt::format("{} lacks some of TensorBoard's events, which are kept in '{}'", url_.string(), local_.string()),
          "repeat the job's command, or --resume the run, to send them");
    } else {
      std::error_code stays;
      fs::remove_all(local_, stays);
    }
  }

 private:
  std::optional<double> update() override {
    try {
      const StoredRun run = read_run(folder_);
      file_.update(run);
      if (!url_.empty()) upload(run.record.id);
      has_warned_ = false;
      return std::nullopt;
    } catch (const std::exception& problem) {
      if (!has_warned_) {
        log::warning(fmt::format("TensorBoard's events are behind: {}", problem.what()),
                     "the run is not affected; check that tensorboard.dir can be written and has room");
      }
      has_warned_ = true;
      return 0;
    }
  }

  void upload(const std::string& run_id) {
    const fs::path name = file_.path().filename();
    const uintmax_t size = fs::file_size(file_.path());
    if (name == sent_name_ && size == sent_size_) return;
    if (!upload_file(file_.path(), url_ / name)) {
      throw Error(fmt::format("'{}' has been removed", file_.path().string()), "leave the staging folder alone");
    }
    sent_size_ = size;
    if (std::exchange(sent_name_, name) != name) remove_earlier_uploads(run_id);
  }

  void remove_earlier_uploads(const std::string& run_id) const {
    try {
      for (const FolderEntry& entry : entries_in(url_)) {
        if (entry.path.filename() != sent_name_ && is_event_file_of(run_id, entry.path)) remove_object(entry.path);
      }
    } catch (const BucketError& error) {
      // The right to add objects is often given without the right to remove them.
      log::verbose(error.what());
    }
  }

  fs::path folder_;
  fs::path url_;  // empty unless the events go to a bucket
  fs::path local_;
  EventFile file_;
  fs::path sent_name_;
  uintmax_t sent_size_ = 0;
  bool has_warned_ = false;
};

class MlflowFollower final : public Tracking::Follower {
 public:
  MlflowFollower(fs::path run_folder, const MlflowAccess& access, Experiment experiment)
      : folder_(std::move(run_folder)),
        experiment_(std::move(experiment)),
        client_(access, [this](bool upload_advanced) { return keeps_waiting(upload_advanced); }) {}
  ~MlflowFollower() override { stop(); }

  void close() override {
    deadline_ = Clock::now() + kLastWait;
    stop();
    std::optional<MlflowFailure> failure = send();
    // A server that is restarting, or a connection that has gone stale, deserves one more try.
    if (failure && failure->may_pass && failure->asked_pause == 0 && keeps_waiting(false)) failure = send();
    if (!failure) return;
    const bool has_id = !experiment_.id.empty();
    log::warning(fmt::format("MLflow does not have all of this run: {}", failure->what()),
                 fmt::format("{}; then send the rest with: {}delta send {} --to {}{}", failure->hint(),
                             has_id ? "MLFLOW_EXPERIMENT_ID=" + as_shell_word(experiment_.id) + " " : "",
                             as_shell_word(folder_.string()), as_shell_word(client_.uri()),
                             has_id ? "" : " --experiment " + as_shell_word(experiment_.name)));
  }

 private:
  bool is_closing() const { return deadline_.load() != Clock::time_point::max(); }

  bool keeps_waiting(bool upload_advanced) {
    if (upload_advanced && is_closing() && !interrupt_requested()) deadline_ = Clock::now() + kLastWait;
    return Clock::now() < deadline_.load();
  }

  std::optional<MlflowFailure> send() {
    try {
      const bool with_files = Clock::now() >= files_due_;
      const Mirrored mirrored = mirror_run(client_, read_run(folder_), experiment_, with_files);
      if (with_files) files_due_ = Clock::now() + kFilesInterval;
      if (mirrored.page != page_) log::note("MLflow run: " + mirrored.page);
      page_ = mirrored.page;
      if (mirrored.files_refused && !std::exchange(has_told_of_files_, true)) {
        log::warning(mirrored.files_refused->what(), mirrored.files_refused->hint());
      }
      return std::nullopt;
    } catch (const MlflowFailure& failure) {
      return failure;
    } catch (const Error& error) {
      return MlflowFailure(error.what(), error.hint());
    } catch (const std::exception& problem) {
      return MlflowFailure(problem.what(), "check the run folder");
    }
  }

  // An outage is told once, and so is its end.
  std::optional<double> update() override {
    const std::optional<MlflowFailure> failure = send();
    if (failure && !is_behind_ && !is_closing()) {
      log::warning(failure->what(), failure->hint() + "; training goes on, and MLflow catches up when it can");
    }
    if (!failure && is_behind_) log::note("MLflow has caught up");
    is_behind_ = failure.has_value();
    return failure ? std::optional(failure->asked_pause) : std::nullopt;
  }

  fs::path folder_;
  Experiment experiment_;
  std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
  MlflowClient client_;
  std::string page_;
  Clock::time_point files_due_ = Clock::now();
  bool is_behind_ = false;
  bool has_told_of_files_ = false;
};

fs::path event_folder(const Config& config, const fs::path& run_folder) {
  const std::optional<fs::path> shared = named_event_folder(config);
  if (!shared) return run_folder / kEventsFolder;
  // Runs in different places may have one name.
  const StoredRun run = read_run(run_folder);
  return *shared / fmt::format("{}-{}", name_of(run), run.record.id.substr(0, 6));
}

void check_mlflow(const Config& config) {
  experiment_name(config);
  if (mlflow_access(config)) return;
  const std::optional<std::string> store = mlflow_store(config);
  const bool is_asked_for =
      config.find(option::kMlflowEnabled) || config.find(option::kMlflowUri) || config.find(option::kExperiment);
  if (!store && !is_asked_for) return;
  log::note(fmt::format(
      "{}, so only the run folder is written; 'delta mlflow_ui' shows it in MLflow [mlflow.uri]",
      store ? split_uri(*store).shown + " is a store and not an MLflow server" : "No MLflow server is named"));
}

}  // namespace

void check_tracking(const Config& config) {
  if (!mlflow_is_disabled(config)) check_mlflow(config);
  const std::optional<fs::path> events = named_event_folder(config);
  if (!events || !writes_events(config)) return;
  if (!is_bucket_url(*events) && events->string().find("://") != std::string::npos) {
    throw config.error(option::kTensorboardFolder, "tensorboard.dir is a URL",
                       "name a folder on this machine, or one in s3:// or gs://");
  }
  try {
    check_output(*events / "events", true);
  } catch (const Error& error) {
    throw config.error(option::kTensorboardFolder, fmt::format("tensorboard.dir cannot be used: {}", error.what()),
                       error.hint());
  }
}

Tracking::Tracking(const Config& config, const fs::path& run_folder) {
  if (writes_events(config)) {
    const fs::path events = event_folder(config, run_folder);
    log::note(fmt::format("TensorBoard's events go to {} [tensorboard.dir]", events.string()));
    followers_.push_back(std::make_unique<EventFollower>(run_folder, events));
  }
  if (const auto access = mlflow_is_disabled(config) ? std::nullopt : mlflow_access(config)) {
    followers_.push_back(std::make_unique<MlflowFollower>(run_folder, *access, experiment_of(config)));
  }
  for (const auto& follower : followers_) follower->start();
}

Tracking::~Tracking() { close(); }

void Tracking::refresh() {
  for (const auto& follower : followers_) follower->request_update();
}

void Tracking::close() {
  for (const auto& follower : followers_) follower->close();
  followers_.clear();
}

}  // namespace delta::ml
