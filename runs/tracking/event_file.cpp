#include "runs/tracking/event_file.h"

#include <fmt/core.h>

#include <ctime>
#include <fstream>
#include <utility>

#include "base/files/atomic_file.h"
#include "base/masked_checksum.h"
#include "runs/tracking/series.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNamePrefix = "events.out.tfevents.";

// Field numbers in TensorBoard's event.proto and summary.proto.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
enum SummaryField { kValue = 1 };
enum ValueField { kTag = 1, kSimpleValue = 2 };
enum SessionField { kStatus = 1 };
constexpr int kSessionStart = 1;

enum WireType { kVarint = 0, kEightBytes = 1, kCounted = 2, kFourBytes = 5 };

template <class Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string field(int number, WireType type, const std::string& bytes) {
  return varint(number << 3 | type) + (type == kCounted ? varint(bytes.size()) : "") + bytes;
}

std::string event_record(double time, int64_t step, EventField kind, const std::string& content) {
  const std::string event = field(kWallTime, kEightBytes, bytes_of(time)) + field(kStep, kVarint, varint(step)) +
                            field(kind, kCounted, content);
  const std::string length = bytes_of<uint64_t>(event.size());
  return length + bytes_of(masked_checksum(length)) + event + bytes_of(masked_checksum(event));
}

std::string scalar_record(const Point& point) {
  const std::string value =
      field(kTag, kCounted, point.name) + field(kSimpleValue, kFourBytes, bytes_of(static_cast<float>(point.value)));
  return event_record(point.time, point.step, kSummary, field(kValue, kCounted, value));
}

std::string mark_of(const std::string& run_id) { return "." + run_id + "."; }

}  // namespace

bool is_event_file_of(const std::string& run_id, const fs::path& file) {
  return file.filename().string().find(mark_of(run_id)) != std::string::npos;
}

void EventFile::update(const StoredRun& run) {
  if (path_.empty()) last_steps_.clear();
  std::string events;
  for (const Point& point : points_of(run)) {
    const auto [last, is_first] = last_steps_.try_emplace(point.name, point.step);
    if (!is_first && point.step <= last->second) continue;
    last->second = point.step;
    events += scalar_record(point);
  }
  if (path_.empty()) return begin(run, events);
  const fs::path path = std::exchange(path_, {});
  // Opening for reading too keeps a file that was removed from coming back without its beginning.
  std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out | std::ios::ate);
  if (!(file << events << std::flush)) {
    throw Error(fmt::format("cannot add to '{}'", path.string()), "check that its disk has room");
  }
  path_ = path;
}

void EventFile::begin(const StoredRun& run, const std::string& events) {
  const std::string mark = mark_of(run.record.id);
  // TensorBoard reads files in the order of their names.
  const fs::path path =
      folder_ / fmt::format("{}{}{}{:04}", kNamePrefix, std::time(nullptr), mark, run.record.starts.size());
  const double started = unix_seconds(run.record.started);
  // A session that starts at step 0 makes a TensorBoard that is running forget what the earlier files held.
  write_file(path, event_record(started, 0, kFileVersion, "brain.Event:2") +
                       event_record(started, 0, kSessionLog, field(kStatus, kVarint, varint(kSessionStart))) + events);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (entry.path() != path && is_event_file_of(run.record.id, entry.path())) fs::remove(entry);
  }
  path_ = path;
}

}  // namespace delta::ml
