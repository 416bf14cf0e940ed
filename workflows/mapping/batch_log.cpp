#include "workflows/mapping/batch_log.h"

#include <optional>
#include <utility>
#include <vector>

#include "base/files/places.h"
#include "cluster/shards/shard_files.h"
#include "cluster/shards/tile_log.h"
#include "imagery/search/stamp.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

fs::path log_named_after(const MapJob& job) { return log_beside(job.map(), ".batch"); }

std::string entry_for(const fs::path& output, const std::string& stamp) {
  return Fingerprint().add(identity_of(output).native()).add(stamp).text();
}

}  // namespace

void BatchLog::look_beside(const MapJob& job) {
  const fs::path path = log_named_after(job);
  if (!is_file(path) || stays_held(path)) return;
  RecordReader reader(path, batch_.text());
  while (std::optional<std::string> entry = reader.next()) inherited_.insert(*entry);
}

bool BatchLog::wrote(const fs::path& output) const {
  return continues_dead_run() && inherited_.contains(entry_for(output, imagery::read_stamp(output).value_or("")));
}

bool BatchLog::has_reached(const MapJob& job, const Stamps& stamps) const {
  return continues_dead_run() && inherited_.contains(entry_for(job.map(), stamps.of_work()));
}

void BatchLog::commit(const MapJob& job, const Stamps& stamps, const std::function<void()>& commit) {
  const bool is_first = !own_;
  if (is_first) own_ = RecordLog::open(log_named_after(job), batch_.text());
  // Without the list the outputs are as good, and --skip-existing can go on from them.
  if (!own_) return commit();
  while (is_first && own_->next()) {
  }
  for (const OutputFile& file : job.files) own_->append(entry_for(file.path, stamps.of(file)));
  own_->append(entry_for(job.map(), stamps.of_work()));
  try {
    commit();
  } catch (const Error&) {
    if (is_first && !continues_dead_run()) std::exchange(own_, nullptr)->file().remove();
    throw;
  }
}

void BatchLog::clear_up(const std::vector<MapJob>& jobs, std::span<const ImageOutcome> images) {
  std::vector<fs::path> maps;
  for (const ImageOutcome& image : images) {
    if (!image.files.empty()) maps.push_back(image.files.front());
  }
  for (const fs::path& map : maps) remove_tile_log(map);
  remove_idle_shard_files(maps);
  // These go last, since the same command refuses the outputs from then on.
  release();
  for (const ImageOutcome& image : images) remove_idle_log(log_named_after(jobs[image.job]));
}

}  // namespace delta::ml
