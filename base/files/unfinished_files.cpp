// While a process has unfinished files in a folder, it holds a lock on .delta-MACHINE-ID.partial there. The files are
// named .delta-MACHINE-ID.N.partial. They cannot bear the lock themselves, since libraries create them anew.
#include "base/files/unfinished_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "base/fingerprint.h"
#include "base/system/locked_file.h"
#include "base/system/machine.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

constexpr const char* kStart = ".delta-";
constexpr const char* kEnding = ".partial";

// Some network file systems do not show one machine's locks to another.
constexpr std::chrono::hours kPatienceWithOtherMachines(1);

const std::string& start_on_this_machine() {
  static const std::string start = fmt::format("{}{:.8}-", kStart, Fingerprint().add(host_name()).text());
  return start;
}

bool was_written_lately(const fs::path& path) {
  std::error_code gone;
  const fs::file_time_type written = fs::last_write_time(path, gone);
  return !gone && fs::file_time_type::clock::now() - written < kPatienceWithOtherMachines;
}

// False if any files stay.
bool remove_abandoned_files(const fs::path& folder, bool trusts_every_lock) {
  std::map<std::string, std::vector<fs::path>> by_owner;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem), end; entry != end; entry.increment(problem)) {
    const std::string name = entry->path().filename().string();
    if (is_unfinished_file(name)) by_owner[name.substr(0, name.find('.', 1))].push_back(entry->path());
  }
  size_t removed = 0;
  for (const auto& [owner, files] : by_owner) {
    const fs::path lock_file = folder / (owner + kEnding);
    const std::unique_ptr<LockedFile> lock = LockedFile::take(lock_file);
    if (!lock && fs::exists(lock_file, problem)) continue;
    const bool is_surely_dead =
        trusts_every_lock || (owner.starts_with(start_on_this_machine()) && (!lock || lock->is_exclusive()));
    if (!is_surely_dead && std::ranges::any_of(files, was_written_lately)) continue;
    for (const fs::path& file : files) fs::remove_all(file, problem);
    ++removed;
  }
  return removed == by_owner.size();
}

}  // namespace

class UnfinishedFile::Owner {
 public:
  explicit Owner(const fs::path& folder) {
    std::random_device random;
    // A process that is clearing up may take the new file before it is locked.
    while (!lock_) {
      stem_ = folder / fmt::format("{}{:08x}{:08x}", start_on_this_machine(), random(), random());
      lock_ = LockedFile::take_or_create(stem_ + kEnding);
      if (!lock_ && errno != EAGAIN) throw std::system_error(errno, std::generic_category());
    }
  }
  ~Owner() { lock_->remove(); }
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;

  // Shared, so that many files take one descriptor.
  static std::shared_ptr<Owner> in(const fs::path& folder) {
    static std::mutex mutex;
    static std::map<fs::path, std::weak_ptr<Owner>> owners;
    const std::lock_guard lock(mutex);
    std::erase_if(owners, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<Owner>& known = owners[fs::absolute(folder)];
    std::shared_ptr<Owner> owner = known.lock();
    if (!owner) known = owner = std::make_shared<Owner>(folder);
    return owner;
  }

  fs::path next_name() { return fmt::format("{}.{}{}", stem_, serial_++, kEnding); }

 private:
  std::string stem_;
  std::unique_ptr<LockedFile> lock_;
  std::atomic<int64_t> serial_ = 0;
};

UnfinishedFile::UnfinishedFile(const fs::path& folder) : owner_(Owner::in(folder)), path_(owner_->next_name()) {
  if (!OpenFile(path_, OpenFile::Mode::create_new)) throw std::system_error(errno, std::generic_category());
}

void UnfinishedFile::remove() {
  if (!owner_) return;
  std::error_code renamed;
  if (!fs::remove(path_, renamed) && renamed) fs::remove_all(path_, renamed);
  owner_.reset();
}

// A library may put its own files beside one, with a longer ending.
bool is_unfinished_file(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.starts_with(kStart) && name.find(kEnding) != std::string::npos;
}

void clear_up_folder(const fs::path& folder, Moment moment) {
  static std::mutex mutex;
  static std::map<fs::path, bool> needs_second_look;
  const std::lock_guard lock(mutex);
  const auto [known, is_new] = needs_second_look.try_emplace(fs::absolute(folder));
  if (is_new) {
    known->second = !remove_abandoned_files(folder, false);
  } else if (moment == Moment::after_work && std::exchange(known->second, false)) {
    remove_abandoned_files(folder, false);
  }
}

void remove_unfinished_files(const fs::path& folder) { remove_abandoned_files(folder, true); }

}  // namespace delta
