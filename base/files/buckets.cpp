#include "base/files/buckets.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <set>
#include <span>
#include <thread>
#include <utility>

#include "base/environment.h"
#include "base/files/atomic_file.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/system/file.h"
#include "base/system/process.h"
#include "base/url_secrets.h"
#include "base/wording.h"

namespace delta {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr size_t kSchemeLength = std::string_view("s3://").size();
constexpr const char* kPatienceVariable = "DELTA_BUCKET_PATIENCE";
// A scheduler's kill follows its SIGTERM after some 30 seconds.
constexpr Seconds kPatienceOnceInterrupted(10);
constexpr Seconds kFirstPause(0.1);
constexpr Seconds kLongestPause(4);
constexpr size_t kPieceBytes = 1 << 20;

ObjectStore* the_store = nullptr;

// All threads share one outage, so that it is told of once, and what follows a failure does not wait all over again.
class Outage {
 public:
  // How long it has lasted.
  Seconds note(const std::string& message, Seconds patience) {
    const std::lock_guard lock(mutex_);
    const Clock::time_point now = Clock::now();
    // Nothing is known of a long time without requests.
    if (!since_ || now - latest_ > patience + 2 * kLongestPause) since_ = now;
    latest_ = now;
    if (now > *since_ && now - *since_ < patience && !std::exchange(has_told_, true)) {
      log::warning(fmt::format("{}; trying again for up to {}", message, format_duration(patience.count())));
    }
    return now - *since_;
  }

  void end() {
    const std::lock_guard lock(mutex_);
    since_.reset();
    if (std::exchange(has_told_, false)) log::note("The bucket answers again");
  }

 private:
  std::mutex mutex_;
  std::optional<Clock::time_point> since_;
  Clock::time_point latest_;
  bool has_told_ = false;
};

Seconds patience() {
  const std::string text = environment_variable(kPatienceVariable, "120");
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != 0 || !(seconds >= 0)) {
    throw Error(fmt::format("{} must be a number of seconds, but is '{}'", kPatienceVariable, text),
                "set it as in 600");
  }
  return interrupting_signal() != 0 ? std::min(Seconds(seconds), kPatienceOnceInterrupted) : Seconds(seconds);
}

BucketError explained(const StoreFault& fault, const std::string& failure, const std::string& url) {
  const bool is_s3 = url.starts_with("s3");
  const std::string bucket = url.substr(0, url.find('/', kSchemeLength));
  const char* endpoint = is_s3 ? "AWS_S3_ENDPOINT" : "CPL_GS_ENDPOINT";
  const auto error = [&](const std::string& cause, const std::string& hint) {
    return BucketError(fmt::format("{}: {}", failure, cause), hint);
  };
  switch (fault.kind) {
    case StoreFault::Kind::no_bucket:
      return error(fmt::format("the bucket {} does not exist", bucket),
                   fmt::format("check its name and {}, or create it; delta makes no buckets", endpoint));
    case StoreFault::Kind::no_credentials:
      return error("no usable credentials were found",
                   is_s3 ? "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for a public bucket, "
                           "AWS_NO_SIGN_REQUEST=YES"
                         : "set GOOGLE_APPLICATION_CREDENTIALS, or GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY; for a "
                           "public bucket, GS_NO_SIGN_REQUEST=YES");
    case StoreFault::Kind::denied:
      return error(fmt::format("access is denied ({})", fault.detail),
                   fmt::format("check that the credentials are right, have not expired, and allow this in {}", bucket));
    case StoreFault::Kind::may_pass:
      return error(fault.detail, fmt::format("check the network and {}; {} sets the seconds to keep trying", endpoint,
                                             kPatienceVariable));
    case StoreFault::Kind::other: break;
  }
  return error(fmt::format("the store refuses the request ({})", fault.detail),
               fmt::format("check the name, the bucket's region and {}", endpoint));
}

// `request` gets the normal URL.
template <class Request>
auto with_retries(const char* verb, const fs::path& name, Request request) {
  static Outage outage;
  const std::string url = normal_bucket_url(name);
  const std::string failure = fmt::format("cannot {} '{}'", verb, url);
  if (the_store == nullptr) throw BucketError(failure + ": this program has no access to buckets", "use a local copy");
  std::optional<Clock::time_point> first_failure;
  for (Seconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    try {
      auto result = request(url);
      outage.end();
      return result;
    } catch (const StoreFault& fault) {
      if (fault.kind != StoreFault::Kind::may_pass) throw explained(fault, failure, url);
      // Other requests may succeed while this one never does.
      if (!first_failure) first_failure = Clock::now();
      const Seconds waited =
          std::max<Seconds>(outage.note(failure + ": " + fault.detail, patience()), Clock::now() - *first_failure);
      if (waited >= patience()) throw explained(fault, failure, url);
      std::this_thread::sleep_for(std::min(pause, patience() - waited));
    }
  }
}

}  // namespace

void use_object_store(ObjectStore& store) { the_store = &store; }

bool is_bucket_url(const fs::path& path) {
  const std::string scheme = lower_case(std::string_view(path.native()).substr(0, kSchemeLength));
  return scheme == "s3://" || scheme == "gs://";
}

std::string normal_bucket_url(const fs::path& url) {
  DELTA_ASSERT(is_bucket_url(url));
  const std::string& text = url.native();
  if (const std::string shown = without_url_secrets(text); shown != text) {
    throw Error(fmt::format("the URL '{}' has a query or a password, which a bucket's cannot have", shown),
                "credentials come from the environment; a signed URL begins with https://");
  }
  const size_t slash = std::min(text.find('/', kSchemeLength), text.size());
  if (slash == kSchemeLength) {
    throw Error(fmt::format("'{}' names no bucket", text), fmt::format("write {}BUCKET/PATH", text.substr(0, slash)));
  }
  std::string key = fs::path(text.substr(slash)).lexically_normal();
  while (key.ends_with('/')) key.pop_back();
  return lower_case(text.substr(0, kSchemeLength)) + text.substr(kSchemeLength, slash - kSchemeLength) + key;
}

std::optional<int64_t> object_size(const fs::path& url) {
  return with_retries("read", url, [](const std::string& name) { return the_store->get(name, 0, {}); });
}

std::optional<std::string> read_object(const fs::path& url, int64_t most_bytes) {
  return with_retries("read", url, [&](const std::string& name) {
    std::string bytes;
    const bool is_there = the_store->get(name, most_bytes, [&](std::string_view piece) { bytes += piece; }).has_value();
    return is_there ? std::optional(std::move(bytes)) : std::nullopt;
  });
}

bool download_file(const fs::path& url, const fs::path& file) {
  return with_retries("download", url, [&](const std::string& name) {
    AtomicFile copy(file);
    if (!the_store->get(name, INT64_MAX, [&](std::string_view piece) { copy.append(piece); })) return false;
    copy.commit();
    return true;
  });
}

std::vector<FolderEntry> list_bucket_folder(const fs::path& url, bool at_any_depth) {
  std::vector<FolderEntry> entries =
      with_retries("list", url, [&](const std::string& name) { return the_store->list(name, at_any_depth); });
  std::erase_if(entries, [&](const FolderEntry& entry) {
    // Any text can be a key, but one like "a/../../b" must not lead out of the folder or of its local copy.
    const bool is_plain =
        std::ranges::none_of(entry.path, [](const fs::path& part) { return part == ".." || part == "."; });
    return !is_plain || entry.path.native().find("//", kSchemeLength) != std::string::npos ||
           (at_any_depth && entry.is_folder);
  });
  std::ranges::sort(entries, {}, &FolderEntry::path);
  return entries;
}

void write_object(const fs::path& url, std::string_view bytes) {
  with_retries("write", url, [&](const std::string& name) {
    std::string_view rest = bytes;
    the_store->put(name, [&] { return std::exchange(rest, {}); });
    return true;
  });
}

bool upload_file(const fs::path& file, const fs::path& url) {
  const auto unreadable = [&] {
    return Error(fmt::format("cannot read '{}': {}", file.string(), errno_text()),
                 "check the disk and the file's permissions");
  };
  // It stays open, so that it may be replaced or removed meanwhile.
  const OpenFile stream(file, OpenFile::Mode::read);
  if (!stream && errno == ENOENT) return false;
  if (!stream) throw unreadable();
  std::string piece(kPieceBytes, '\0');
  return with_retries("upload", url, [&](const std::string& name) {
    int64_t position = 0;
    the_store->put(name, [&] {
      const int64_t count = stream.read_at(position, std::as_writable_bytes(std::span(piece)));
      if (count < 0) throw unreadable();
      position += count;
      return std::string_view(piece.data(), count);
    });
    return true;
  });
}

void remove_object(const fs::path& url) {
  with_retries("remove", url, [](const std::string& name) {
    the_store->remove(name);
    return true;
  });
}

bool is_own_object(const fs::path& url) {
  return with_retries("read", url, [](const std::string& name) { return the_store->is_own(name); });
}

void check_bucket_is_writable(const fs::path& folder) {
  static std::mutex mutex;
  static std::set<std::string> proven;
  const std::lock_guard lock(mutex);
  if (proven.contains(normal_bucket_url(folder))) return;
  // Some stores would make the bucket for the first object.
  object_size(folder / ".delta-probe");
  const std::string probe = fmt::format("/.delta-{}-{}.partial", process_id(), Clock::now().time_since_epoch().count());
  with_retries("write in", folder, [&](const std::string& name) {
    the_store->put(name + probe, [] { return std::string_view(); });
    return true;
  });
  try {
    remove_object(normal_bucket_url(folder) + probe);
  } catch (const BucketError& error) {
    // The right to add objects is often given without the right to remove them.
    log::verbose(error.what());
  }
  proven.insert(normal_bucket_url(folder));
}

}  // namespace delta
