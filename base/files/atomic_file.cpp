#include "base/files/atomic_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <exception>
#include <fstream>
#include <iterator>
#include <map>
#include <mutex>
#include <optional>
#include <system_error>
#include <utility>

#include "base/files/buckets.h"
#include "base/files/places.h"
#include "base/files/staging.h"
#include "base/log.h"
#include "base/system/file.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, int code) {
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  throw Error(
      fmt::format("cannot write '{}': {}", path.string(), std::generic_category().message(code)),
      full ? "free some space, or write to another disk" : "choose an output in a folder that you can write to");
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

// A guard is the state of an output that a commit may replace, where "" is no file. Gives the earlier one.
std::optional<std::string> exchange_guard(const fs::path& path, std::optional<std::string> state) {
  static std::mutex mutex;
  static std::map<std::string, std::string> states;
  const std::string name =
      is_bucket_url(path) ? normal_bucket_url(path) : fs::absolute(path).lexically_normal().string();
  const std::lock_guard lock(mutex);
  const auto earlier = states.extract(name);
  if (state) states.emplace(name, std::move(*state));
  return earlier ? std::optional(earlier.mapped()) : std::nullopt;
}

// Text that changes with the file, or with one that a GIS keeps its edits in. Empty if the file is absent.
std::string state_of_output(const fs::path& path) {
  if (is_bucket_url(path)) {
    const std::optional<int64_t> bytes = object_size(path);
    return bytes ? fmt::format("{} {}", *bytes, is_own_object(path)) : "";
  }
  std::string state;
  for (const char* ending : {"", ".aux.xml", ".msk", "-wal"}) {
    const std::optional<FileVersion> version = file_version(path.string() + ending);
    if (!version && state.empty()) break;
    if (!version || (version->bytes == 0 && !state.empty())) continue;
    state += fmt::format("{} {} {};", ending, version->bytes, version->written);
  }
  return state;
}

bool sync_path(const fs::path& path) {
  OpenFile file(path, OpenFile::Mode::read);
  return file && file.sync() && file.close();
}

void remove_if_possible(const fs::path& file) {
  std::error_code ignored;
  fs::remove(file, ignored);
}

UnfinishedFile create_temporary(const fs::path& folder, const fs::path& target) {
  try {
    clear_up_folder(folder, Moment::before_work);
    return UnfinishedFile(folder);
  } catch (const std::system_error& error) {
    fail_to_write(target, error.code().value());
  }
}

UnfinishedFile create_temporary_for(const fs::path& target) {
  if (is_bucket_url(target)) return create_temporary(staging_folder(), place_for_unsent(target));
  std::error_code problem;
  fs::create_directories(folder_of(target), problem);
  if (problem) fail_to_write(target, problem.value());
  return create_temporary(folder_of(target), target);
}

// False if the name is taken.
bool rename_to_free_name(const fs::path& from, const fs::path& to) {
  if (rename_without_replacing(from, to)) return true;
  // That leaves a file system without links, and a symbolic link that leads nowhere.
  if (path_exists(to)) return false;
  if (std::rename(from.c_str(), to.c_str()) != 0) fail_to_write(to, errno);
  return true;
}

bool have_same_bytes(const fs::path& first, const fs::path& second) {
  if (size_of_file(first) != size_of_file(second)) return false;
  std::ifstream one(first, std::ios::binary);
  std::ifstream other(second, std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return std::equal(Bytes(one), Bytes(), Bytes(other), Bytes());
}

bool object_has_bytes_of(const fs::path& url, const fs::path& file) {
  if (object_size(url) != size_of_file(file)) return false;
  const AtomicFile copy(url);
  return download_file(url, copy.temporary_path()) && have_same_bytes(copy.temporary_path(), file);
}

// With the same extension, so that it opens as the target would.
fs::path spare_name(fs::path target, int serial) {
  return target.replace_extension(fmt::format(".kept-{}{}", serial, target.extension().string()));
}

void remove_stale(const fs::path& file, std::initializer_list<const char*> endings) {
  for (const char* ending : endings) remove_if_possible(file.string() + ending);
}

[[noreturn]] void refuse_existing(const fs::path& path) {
  throw Error(fmt::format("'{}' exists already", path.string()), "add --overwrite to replace it, or name another");
}

void check_object_output(const fs::path& url, bool overwrite) {
  const fs::path name = normal_bucket_url(url);
  const bool is_whole_bucket = !is_bucket_url(name.parent_path());
  if (!url.has_filename() || is_whole_bucket || (!name.has_extension() && !list_bucket_folder(name).empty())) {
    throw Error(fmt::format("'{}' is a folder, where a file is to be written", url.string()), "name a file");
  }
  if (!overwrite && object_size(name)) refuse_existing(url);
  check_bucket_is_writable(name.parent_path());
  create_temporary_for(name);
}

void check_local_output(const fs::path& path, bool overwrite) {
  if (path.native().find("://") != std::string::npos) {
    throw Error(fmt::format("cannot write '{}': of URLs, delta writes only to s3:// and gs://", path.string()),
                "name a local file or one in a bucket");
  }
  std::error_code problem;
  const fs::file_status status = fs::status(path, problem);
  if (problem == std::errc::filename_too_long) fail_to_write(path, ENAMETOOLONG);
  const bool is_folder = fs::is_directory(status) || !path.has_filename();
  if (is_folder || (fs::exists(status) && !fs::is_regular_file(status))) {
    throw Error(fmt::format("'{}' is {}, where a file is to be written", path.string(),
                            is_folder ? "a folder" : "a device or pipe"),
                "name a file");
  }
  if (fs::exists(status) && !overwrite) refuse_existing(path);
  fs::path folder = folder_of(path);
  while (!fs::exists(folder, problem) && folder != folder_of(folder)) folder = folder_of(folder);
  if (!fs::is_directory(folder, problem)) fail_to_write(path, ENOTDIR);
  // access() would tell root that everything is writable, so try it.
  create_temporary(folder, path);
}

}  // namespace

AtomicFile::AtomicFile(fs::path target) : target_(std::move(target)), temporary_(create_temporary_for(target_)) {}

void AtomicFile::append(std::string_view bytes) {
  OpenFile file(temporary_path(), OpenFile::Mode::append);
  if (!file || !file.append(bytes) || !file.close()) fail_to_write(target_, errno);
}

AtomicFile& AtomicFile::add_sidecar(const std::string& ending) {
  sidecar_ending_ = ending;
  sidecar_ = std::make_unique<AtomicFile>(target_.string() + ending);
  return *sidecar_;
}

void AtomicFile::commit(std::initializer_list<const char*> stale_endings) {
  fs::path place = target_;
  if (is_bucket_url(target_)) {
    commit_each({[&] { place = upload(stale_endings); },
                 [&] {
                   if (!sidecar_) return;
                   sidecar_->target_ = place.string() + sidecar_ending_;
                   sidecar_->upload({});
                 }});
  } else {
    place = put_on_disk(stale_endings);
  }
  temporary_.remove();
  sidecar_.reset();
  if (place == target_) return;
  throw NameTaken(fmt::format("'{}' was written by another program or run while this one worked, so it is not "
                              "replaced; this run's file is kept as '{}'",
                              target_.string(), place.string()),
                  "rename the one that you want; --overwrite replaces whatever is there");
}

fs::path AtomicFile::put_on_disk(std::initializer_list<const char*> stale_endings) {
  if (!sync_path(temporary_path()) || (sidecar_ && !sync_path(sidecar_->temporary_path())))
    fail_to_write(target_, errno);
  fs::path place = target_;
  const std::optional<std::string> guarded = exchange_guard(target_, std::nullopt);
  if (!guarded || (!guarded->empty() && *guarded == state_of_output(target_))) {
    remove_stale(place, stale_endings);
    if (std::rename(temporary_path().c_str(), place.c_str()) != 0) fail_to_write(target_, errno);
  } else {
    for (int serial = 1; !rename_to_free_name(temporary_path(), place); ++serial) {
      // Two runs of one command write the same bytes, so either file will do.
      if (serial == 1 && have_same_bytes(temporary_path(), target_)) {
        if (sidecar_) rename_to_free_name(sidecar_->temporary_path(), sidecar_->target_);
        return target_;
      }
      place = spare_name(target_, serial);
    }
    // Only now are they known to belong to no other file.
    remove_stale(place, stale_endings);
  }
  if (sidecar_ && std::rename(sidecar_->temporary_path().c_str(), (place.string() + sidecar_ending_).c_str()) != 0)
    fail_to_write(sidecar_->target_, errno);
  // Some network file systems cannot sync a folder. The file is whole either way.
  sync_path(folder_of(target_));
  clear_up_folder(folder_of(target_), Moment::after_work);
  return place;
}

fs::path AtomicFile::upload(std::initializer_list<const char*> stale_endings) {
  fs::path place = target_;
  try {
    // GDAL cannot make an upload depend on the name being free, so that is checked just before it.
    if (const std::optional<std::string> guarded = exchange_guard(target_, std::nullopt)) {
      const std::string state = state_of_output(target_);
      bool is_taken = !state.empty() && state != *guarded && !object_has_bytes_of(target_, temporary_path());
      for (int serial = 1; is_taken; is_taken = is_file(place)) place = spare_name(target_, serial++);
    }
    for (const char* ending : stale_endings) remove_object(place.string() + ending);
    if (!upload_file(temporary_path(), place)) fail_to_write(target_, ENOENT);
  } catch (const BucketError& error) {
    fs::path kept = place_for_unsent(target_);
    std::error_code problem;
    fs::create_directories(kept.parent_path(), problem);
    fs::rename(temporary_path(), kept, problem);
    for (int serial = 1; problem; ++serial) {
      kept = spare_name(staging_folder() / target_.filename(), serial);
      if (rename_to_free_name(temporary_path(), kept)) break;
    }
    throw BucketError(fmt::format("{}; the file is kept as '{}'", error.what(), kept.string()), error.hint());
  }
  // What an earlier failure kept is out of date now.
  remove_if_possible(place_for_unsent(target_));
  return place;
}

void commit_each(const std::vector<std::function<void()>>& commits) {
  std::exception_ptr first;
  const auto note = [&](const Error& error) {
    if (first) log::error(error.what());
    if (!first) first = std::current_exception();
  };
  for (const auto& commit : commits) {
    try {
      commit();
    } catch (const BucketError& error) {
      note(error);
    } catch (const NameTaken& error) {
      note(error);
    }
  }
  if (first) std::rethrow_exception(first);
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.append(bytes);
  file.commit();
}

void check_output(const fs::path& path, bool overwrite) {
  is_bucket_url(path) ? check_object_output(path, overwrite) : check_local_output(path, overwrite);
  exchange_guard(path, overwrite ? std::nullopt : std::optional<std::string>(""));
}

void guard_output(const fs::path& path) { exchange_guard(path, state_of_output(path)); }

}  // namespace delta
