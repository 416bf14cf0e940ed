// What is said of one run.
#include <fmt/core.h>

#include "base/files/places.h"
#include "base/wording.h"
#include "config/json.h"
#include "formats/model_file.h"
#include "ml/metrics/score_report.h"
#include "runs/folder/run_files.h"
#include "runs/report/run_wording.h"
#include "workflows/inspection/info.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using Json = config::Value;

constexpr size_t kLatestStartsShown = 5;

// A run that is at work removes checkpoints at any moment.
std::vector<FolderEntry> checkpoints_of(const StoredRun& run) {
  std::vector<FolderEntry> files = entries_in(run.folder / kCheckpointsFolder);
  std::erase_if(files, [](const FolderEntry& file) { return file.bytes <= 0 || file.path.extension() != ".delta"; });
  return files;
}

// Empty if there is none.
std::string file_in(const StoredRun& run, const char* name) {
  return is_file(run.folder / name) ? (run.folder / name).string() : "";
}

std::string progress_text(const StoredRun& run) {
  const RunRecord& record = run.record;
  const std::optional<double> speed = megapixels_per_second(run);
  return fmt::format("step {}, in {}{}", format_steps(record), format_duration(record.seconds),
                     speed ? fmt::format(", at {:.3g} Mpx/s", *speed) : "");
}

std::string scoring_text(const std::optional<Scoring>& scoring) {
  if (!scoring) return "";
  std::vector<std::string> figures;
  for (const auto& [name, text] : figures_of(*scoring)) figures.push_back(name + " " + text);
  return fmt::format("{}, with the weights of step {}", join(figures), format_count(scoring->step));
}

// The first, the latest, and all that changed something.
std::string starts_text(const std::vector<RunStart>& starts) {
  std::string text;
  for (size_t index = 0; index < starts.size(); ++index) {
    const RunStart& start = starts[index];
    if (index > 0 && index + kLatestStartsShown < starts.size() && start.changes.empty()) continue;
    text += fmt::format("{}. {}, from step {}: delta {} on {}\n", index + 1, format_time(start.time),
                        format_count(start.step), start.version, start.device);
    for (const std::string& change : start.changes) text += "   " + change + "\n";
  }
  return text;
}

// As `delta test --json` gives them, with the step, the loss and the user's metrics.
Json scoring_fields(const std::optional<Scoring>& scoring, const RunRecord& record) {
  if (!scoring) return {};
  Json fields = Json::map({{"step", scoring->step}, {"figures", Json::map()}});
  for (const auto& [name, figure] : scoring->figures)
    fields["figures"][name.starts_with("val_") ? name.substr(4) : name] = figure;
  if (!record.task()->uses_labels || (record.classes.empty() && scoring->evidence.groups.empty())) return fields;
  const Json scores =
      record.task()->score_fields({.confusion = scoring->confusion, .evidence = scoring->evidence}, record.classes);
  for (const config::Member& score : scores.members()) fields.members().push_back(score);
  return fields;
}

}  // namespace

std::string report_text(const StoredRun& run) {
  const RunRecord& record = run.record;
  NamedTexts facts;
  facts.emplace_back("status",
                     to_string(record.status) + (record.finished.empty() ? "" : " " + format_time(record.finished)));
  facts.emplace_back("error", record.error);
  facts.emplace_back("progress", progress_text(run));
  facts.emplace_back("validation", scoring_text(record.validation));
  facts.emplace_back("test", scoring_text(record.test));
  for (const auto& [name, text] : recipe_of(run)) facts.emplace_back(name, text);
  std::string data;
  for (const DataSummary& each : record.data) {
    data += fmt::format("{}: {} in {}, fingerprint {}\n", each.purpose, count_of(each.pixels, "pixel"),
                        count_of(each.scenes, "scene"), each.fingerprint);
  }
  facts.emplace_back("data", data);
  facts.emplace_back("starts", starts_text(record.starts));
  std::string checkpoints;
  for (const FolderEntry& file : checkpoints_of(run))
    checkpoints += fmt::format("{} ({})\n", file.path.string(), format_bytes(static_cast<double>(file.bytes)));
  facts.emplace_back("checkpoints", checkpoints.empty() ? "none" : checkpoints);
  facts.emplace_back("model", file_in(run, kModelFileName));
  facts.emplace_back("report", file_in(run, kReportFileName));
  facts.emplace_back("to continue", resume_command(run));

  std::string text = printable(run.folder.string()) + ": a run\n" + lay_out_facts(facts);
  const std::optional<Scoring>& scoring = record.test ? record.test : record.validation;
  if (!scoring || (!record.task()->has_classes && scoring->evidence.groups.empty())) return text;
  return text + fmt::format("\nOn the {} data:\n", record.test ? "test" : "validation") +
         (record.task()->has_classes ? score_table(scoring->confusion, record.classes, scoring->evidence)
                                     : error_interval_line(scoring->evidence));
}

Json report_fields(const StoredRun& run) {
  const RunRecord& record = run.record;
  Json fields = Json::map({{"kind", "run"},
                           {"path", run.folder.string()},
                           {"id", record.id},
                           {"status", to_string(record.status)},
                           {"error", config::or_null(record.error)},
                           {"started", record.started},
                           {"finished", config::or_null(record.finished)},
                           {"step", record.step},
                           {"total_steps", config::or_null(record.total_steps)},
                           {"seconds", record.seconds},
                           {"megapixels_per_second", config::or_null(megapixels_per_second(run))},
                           {"network", record.network},
                           {"parameters", record.parameters},
                           {"validation", scoring_fields(record.validation, record)},
                           {"test", scoring_fields(record.test, record)},
                           {"data", Json::map()},
                           {"starts", many(start_codec()).write(record.starts)},
                           {"checkpoints", Json::list()},
                           {"model", config::or_null(file_in(run, kModelFileName))},
                           {"report", config::or_null(file_in(run, kReportFileName))},
                           {"resume", config::or_null(resume_command(run))}});
  for (const DataSummary& data : record.data) {
    fields["data"][data.purpose] =
        Json::map({{"scenes", data.scenes}, {"pixels", data.pixels}, {"fingerprint", data.fingerprint}});
  }
  for (const FolderEntry& file : checkpoints_of(run))
    fields["checkpoints"].items().push_back(Json::map({{"path", file.path.string()}, {"bytes", file.bytes}}));
  return fields;
}

}  // namespace delta::ml
