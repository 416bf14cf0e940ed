#include "runs/folder/stored_run.h"

#include <fmt/core.h>

#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "config/secrets.h"
#include "config/yaml.h"
#include "runs/folder/run_files.h"
#include "runs/folder/run_lock.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

FigureTable table_in(const fs::path& path) {
  if (!is_file(path)) return {};
  const std::string csv = read_file(path);
  try {
    return read_figure_table(csv);
  } catch (const Error& error) {
    throw Error(fmt::format("'{}' is not as delta wrote it: {}", path.string(), error.what()),
                "put the original back, or remove it");
  }
}

}  // namespace

StoredRun read_run(const fs::path& folder) {
  // Before the record, since a run that ends in between has written its last status.
  const bool is_at_work = (is_bucket_url(folder) || is_locked(folder)) && !has_stopped_heartbeat(folder);
  std::optional<RunRecord> record = read_record(folder);
  if (!record) {
    check_exists(folder, "run");
    throw Error(fmt::format("'{}' is no run folder: it has no {} from delta", folder.string(), kRunRecordName),
                "name the folder that 'delta train' printed");
  }
  if (record->status == RunStatus::running && !is_at_work) record->status = RunStatus::killed;
  return {folder, std::move(*record), config::with_secrets_hidden(config::read_yaml_file(folder / kRunConfigName)),
          table_in(folder / kMetricsFileName), table_in(folder / kProgressFileName)};
}

}  // namespace delta::ml
