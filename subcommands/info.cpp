// delta info: describes models and runs, and compares runs.
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/json.h"
#include "formats/keras/keras_file.h"
#include "nasa/load_model.h"
#include "runs/folder/run_files.h"
#include "subcommands/commands.h"
#include "workflows/inspection/model_info.h"
#include "workflows/inspection/run_info.h"

namespace delta::cli {
namespace {

namespace fs = std::filesystem;
using config::Value;

struct Subjects {
  std::vector<fs::path> models;
  std::vector<ml::StoredRun> runs;
  // Whether there could have been several, so that a script gets a list however many runs a folder holds.
  bool is_list = false;
};

// In the order that they started. One that is damaged does not hide the others.
std::vector<ml::StoredRun> runs_in(const fs::path& folder) {
  std::vector<ml::StoredRun> runs;
  for (const FolderEntry& entry : entries_in(folder)) {
    try {
      if (entry.is_folder && ml::read_record(entry.path)) runs.push_back(ml::read_run(entry.path));
    } catch (const Error& error) {
      log::warning(error.what(), error.hint());
    }
  }
  std::ranges::sort(runs, {}, [](const ml::StoredRun& run) { return std::pair(run.record.started, run.folder); });
  return runs;
}

void add_subject(const fs::path& path, Subjects& subjects) {
  check_exists(path);
  if (ml::read_record(path)) return subjects.runs.push_back(ml::read_run(path));
  if (!is_folder(path) || ml::keras::is_saved_model(path)) return subjects.models.push_back(path);
  const std::vector<ml::StoredRun> runs = runs_in(path);
  if (runs.empty()) {
    throw Error(fmt::format("'{}' holds no run: neither it nor a folder in it has a readable {} from delta",
                            path.string(), ml::kRunRecordName),
                "name the folder that 'delta train' printed, or a model's file");
  }
  subjects.runs.insert(subjects.runs.end(), runs.begin(), runs.end());
  subjects.is_list = true;
}

std::string as_text(const Subjects& subjects) {
  std::vector<std::string> parts;
  for (const fs::path& path : subjects.models) parts.push_back(ml::model_text(ml::load_model(path), path));
  if (subjects.runs.size() == 1) parts.push_back(ml::run_text(subjects.runs[0]));
  if (subjects.runs.size() > 1) parts.push_back(ml::comparison_text(subjects.runs));
  return join(parts, "\n");
}

std::string as_json(const Subjects& subjects) {
  std::vector<Value> items;
  for (const fs::path& path : subjects.models) items.push_back(ml::model_fields(ml::load_model(path), path));
  const std::vector<Value> differences = ml::differences_of(subjects.runs);
  for (size_t index = 0; index < subjects.runs.size(); ++index) {
    Value& fields = items.emplace_back(ml::run_fields(subjects.runs[index]));
    if (subjects.is_list) fields["differences"] = differences[index];
  }
  return config::to_json(subjects.is_list ? Value::list(items) : items[0]) + "\n";
}

void run(const Invocation& invocation) {
  if (invocation.operands.empty() && !fs::is_directory(ml::kRunsFolder)) {
    throw UsageError(fmt::format("nothing is named, and there is no {}/ folder here", ml::kRunsFolder),
                     "name a model, a run folder or a folder of runs");
  }
  Subjects subjects{.is_list = invocation.operands.size() > 1};
  for (const std::string& operand : invocation.operands) add_subject(operand, subjects);
  if (invocation.operands.empty()) add_subject(ml::kRunsFolder, subjects);
  print(invocation.has("--json") ? as_json(subjects) : as_text(subjects));
}

}  // namespace

Command info_command() {
  return {.name = "info",
          .summary = "Describes a model or a run, or compares several runs; by default those in runs/.",
          .usage = "[MODEL|RUN|FOLDER...]",
          .flags = {json_flag()},
          .most_operands = std::numeric_limits<size_t>::max(),
          .takes_config = false,
          .run = run};
}

}  // namespace delta::cli
