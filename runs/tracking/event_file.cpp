#include "runs/tracking/event_file.h"

#include <fmt/core.h>
#include <google/protobuf/unknown_field_set.h>

#include <bit>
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

// These few fields need no generated classes.
using Message = google::protobuf::UnknownFieldSet;

std::string encoded(const Message& message) {
  std::string bytes;
  message.SerializeToString(&bytes);
  return bytes;
}

template <class Number>
std::string bytes_of(Number number) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// An event in TFRecord's frame.
std::string event_record(double time, int64_t step, EventField kind, const std::string& content) {
  Message event;
  event.AddFixed64(kWallTime, std::bit_cast<uint64_t>(time));
  event.AddVarint(kStep, step);
  event.AddLengthDelimited(kind, content);
  const std::string bytes = encoded(event);
  const std::string length = bytes_of<uint64_t>(bytes.size());
  return length + bytes_of(masked_checksum(length)) + bytes + bytes_of(masked_checksum(bytes));
}

std::string scalar_record(const Point& point) {
  Message value;
  value.AddLengthDelimited(kTag, point.name);
  value.AddFixed32(kSimpleValue, std::bit_cast<uint32_t>(static_cast<float>(point.value)));
  Message summary;
  summary.AddLengthDelimited(kValue, encoded(value));
  return event_record(point.time, point.step, kSummary, encoded(summary));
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
  Message session;
  session.AddVarint(kStatus, kSessionStart);
  write_file(path, event_record(started, 0, kFileVersion, "brain.Event:2") +
                       event_record(started, 0, kSessionLog, encoded(session)) + events);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (entry.path() != path && is_event_file_of(run.record.id, entry.path())) fs::remove(entry);
  }
  path_ = path;
}

}  // namespace delta::ml
