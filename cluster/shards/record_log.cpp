#include "cluster/shards/record_log.h"

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <system_error>

#include "base/files/buckets.h"
#include "base/files/staging.h"
#include "base/fingerprint.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

// The length, then the checksum, each in hexadecimal digits.
constexpr size_t kDigits = 16;

std::string heading_for(std::string_view bytes, const std::string& key) {
  return fmt::format("{:016x}{}", bytes.size(), Fingerprint().add(key).add(bytes).text());
}

}  // namespace

std::optional<std::string> RecordReader::next() {
  std::ifstream file(path_, std::ios::binary | std::ios::ate);
  const int64_t left = static_cast<int64_t>(file.tellg()) - position_;
  std::string heading(2 * kDigits, '\0');
  if (!file.seekg(position_).read(heading.data(), std::ssize(heading))) return std::nullopt;
  const uint64_t length = std::strtoull(heading.substr(0, kDigits).c_str(), nullptr, 16);
  if (length > static_cast<uint64_t>(left)) return std::nullopt;
  std::string bytes(length, '\0');
  if (!file.read(bytes.data(), std::ssize(bytes)) || heading != heading_for(bytes, key_)) return std::nullopt;
  position_ += std::ssize(heading) + std::ssize(bytes);
  return bytes;
}

std::string as_record(std::string_view bytes, const std::string& key) { return heading_for(bytes, key).append(bytes); }

std::unique_ptr<RecordLog> RecordLog::open(const fs::path& path, const std::string& key) {
  std::error_code fails_below;
  fs::create_directories(path.parent_path(), fails_below);
  std::unique_ptr<LockedFile> file = LockedFile::take_or_create(path);
  if (!file && !stays_held(path)) file = LockedFile::take_or_create(path);
  return file ? std::make_unique<RecordLog>(std::move(file), key) : nullptr;
}

RecordLog::RecordLog(std::unique_ptr<LockedFile> file, const std::string& key)
    : RecordReader(file->path(), key), file_(std::move(file)) {}

bool RecordLog::append(std::string_view bytes) {
  if (bytes_appended_ == 0 && !file_->truncate(bytes_read())) return false;
  const std::string heading = heading_for(bytes, key());
  bytes_appended_ += std::ssize(heading) + std::ssize(bytes);
  return file_->append(heading) && file_->append(bytes);
}

// The output's own name may be as long as a name can be.
fs::path log_beside(const fs::path& output, const char* ending) {
  const bool is_remote = is_bucket_url(output);
  const std::string name = is_remote ? normal_bucket_url(output) : output.filename().string();
  return (is_remote ? staging_folder() : output.parent_path()) /
         fmt::format(".delta-{}{}", Fingerprint().add(name).text(), ending);
}

void remove_idle_log(const fs::path& path) {
  if (const std::unique_ptr<LockedFile> file = LockedFile::take(path)) file->remove();
}

}  // namespace delta::ml
