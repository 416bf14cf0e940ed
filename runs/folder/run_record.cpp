#include "runs/folder/run_record.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <random>
#include <sstream>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/url_secrets.h"
#include "config/json.h"
#include "config/secrets.h"
#include "runs/folder/run_files.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Value;
using config::fields::Codec;

constexpr int64_t kFormatVersion = 1;
constexpr std::array kStatusWords = {"running", "finished", "interrupted", "stopped", "failed", "killed"};

// A row of the matrix is one text, so that many classes do not pass the limit on a document's values.
Value write_matrix(const ConfusionMatrix& matrix) {
  Value rows = Value::list();
  for (int truth = 0; truth < matrix.classes(); ++truth)
    rows.items().emplace_back(fmt::to_string(fmt::join(matrix.row(truth), " ")));
  return rows;
}

ConfusionMatrix read_matrix(const Value& list) {
  const std::vector<Value>& rows = list.items();
  // Each count takes two letters, so a matrix is never larger than its text.
  if (std::ranges::any_of(rows, [&](const Value& row) { return row.text().size() + 1 < 2 * rows.size(); }))
    return ConfusionMatrix();
  ConfusionMatrix matrix(static_cast<int>(rows.size()));
  for (int truth = 0; truth < matrix.classes(); ++truth) {
    std::istringstream counts(rows[truth].text());
    int64_t count = 0;
    for (int given = 0; given < matrix.classes() && counts >> count; ++given) matrix.add(truth, given, count);
  }
  return matrix;
}

// As one text, for the same reason.
Value write_sums(const PixelSums& sums) { return fmt::to_string(fmt::join(sums, " ")); }

PixelSums read_sums(const Value& text) {
  std::istringstream numbers(text.text());
  PixelSums sums;
  for (double sum = 0; numbers >> sum;) sums.push_back(sum);
  return sums;
}

Codec<Evidence> evidence_codec() {
  const Codec<PixelSums> sums{write_sums, read_sums};
  return config::fields::object<Evidence>(
      {{"unit", &Evidence::unit},
       {"units", &Evidence::units},
       {"groups", &Evidence::groups, config::fields::many(sums)},
       {"origin", &Evidence::origin},
       {"usual_shares", &Evidence::usual_shares, sums},
       {"held_out", &Evidence::is_held_out},
       {"confined_classes", &Evidence::confined_classes, config::fields::many<int64_t>()}});
}

Value write_figures(const Figures& figures) {
  Value map = Value::map();
  for (const auto& [name, figure] : figures) map[name] = config::fields::plain<double>().write(figure);
  return map;
}

Figures read_figures(const Value& map) {
  Figures figures;
  for (const auto& [name, figure] : map.members()) figures[name] = config::fields::plain<double>().read(figure);
  return figures;
}

RunStatus read_status(const Value& word) {
  const auto* found = std::ranges::find(kStatusWords, word.text());
  return found == kStatusWords.end() ? RunStatus::failed : static_cast<RunStatus>(found - kStatusWords.begin());
}

imagery::Color read_color(const Value& value) {
  return value.text().empty() ? 0 : std::strtoul(value.text().c_str() + 1, nullptr, 16) & 0xffffff;
}

// Paths are relative to the run folder, so that a project can be moved as a whole.
Codec<fs::path> path_codec(const fs::path& run_folder) {
  return {
      [=](const fs::path& file) {
        const fs::path name = identity_of(file);
        const fs::path folder = identity_of(run_folder);
        return (is_bucket_url(name) || is_bucket_url(folder) ? name : name.lexically_proximate(folder)).string();
      },
      [=](const Value& name) { return is_bucket_url(name.text()) ? fs::path(name.text()) : run_folder / name.text(); }};
}

Codec<RunRecord> record_codec(const fs::path& run_folder) {
  using config::fields::many, config::fields::nullable, config::fields::object, imagery::MapClass;
  const Codec<std::string> null_if_empty{[](const std::string& text) { return config::or_null(text); }, &Value::text};
  const Codec<double> to_milliseconds{[](double seconds) { return std::round(1000 * seconds) / 1000; }, &Value::number};
  const Codec<RunStatus> status{[](RunStatus given) { return to_string(given); }, read_status};
  const auto map_class = object<MapClass>({{"value", &MapClass::value},
                                           {"name", &MapClass::name},
                                           {"color", &MapClass::color, {imagery::format_color, read_color}}});
  const auto data = object<DataSummary>({{"purpose", &DataSummary::purpose},
                                         {"scenes", &DataSummary::scenes},
                                         {"pixels", &DataSummary::pixels},
                                         {"fingerprint", &DataSummary::fingerprint}});
  return object<RunRecord>({{"id", &RunRecord::id},
                            {"configs", &RunRecord::configs, many(path_codec(run_folder))},
                            {"settings", &RunRecord::settings},
                            {"status", &RunRecord::status, status},
                            {"error", &RunRecord::error, null_if_empty},
                            {"started", &RunRecord::started},
                            {"finished", &RunRecord::finished, null_if_empty},
                            {"starts", &RunRecord::starts, many(start_codec())},
                            {"folder", &RunRecord::folder},
                            {"first_model", &RunRecord::first_model, null_if_empty},
                            {"first_weights", &RunRecord::first_weights, null_if_empty},
                            {"network", &RunRecord::network},
                            {"parameters", &RunRecord::parameters},
                            {"task", &RunRecord::task_name, null_if_empty},
                            {"classes", &RunRecord::classes, many(map_class)},
                            {"quantity", &RunRecord::quantity, null_if_empty},
                            {"data", &RunRecord::data, many(data)},
                            {"step", &RunRecord::step},
                            {"total_steps", &RunRecord::total_steps, nullable<int64_t>()},
                            {"steps_per_epoch", &RunRecord::steps_per_epoch},
                            {"seconds", &RunRecord::seconds, to_milliseconds},
                            {"validation", &RunRecord::validation, nullable(scoring_codec())},
                            {"test", &RunRecord::test, nullable(scoring_codec())},
                            {"temperature", &RunRecord::temperature, nullable<double>()},
                            {"copies", &RunRecord::copies, many<std::string>()},
                            {"callback_files", &RunRecord::callback_files, many<std::string>()}});
}

bool fits(const Evidence& evidence, size_t classes) {
  const size_t sums = classes > 0 ? classes * kClassSums : size_t{kErrorSums};
  return evidence.usual_shares.size() == classes &&
         std::ranges::all_of(evidence.groups, [&](const PixelSums& group) { return group.size() == sums; });
}

// A record may have been edited, or written by a version that kept secrets in it.
RunRecord made_safe(RunRecord record) {
  // The id becomes part of files' names and of queries.
  if (record.id.find_first_not_of("0123456789abcdef") != std::string::npos) record.id.clear();
  record.settings = config::with_secret_settings_hidden(record.settings, {});
  record.error = without_url_secrets(record.error);
  record.steps_per_epoch = std::max<int64_t>(record.steps_per_epoch, 1);
  for (std::optional<Scoring>* scoring : {&record.validation, &record.test}) {
    if (*scoring && (*scoring)->confusion.classes() != std::max<int64_t>(std::ssize(record.classes), 1))
      scoring->reset();
    if (*scoring && !fits((*scoring)->evidence, record.classes.size())) (*scoring)->evidence = {};
  }
  return record;
}

}  // namespace

std::string to_string(RunStatus status) { return kStatusWords.at(static_cast<size_t>(status)); }

TaskPtr RunRecord::task() const {
  if (!quantity.empty()) return quantity_task({quantity});
  const auto named = std::ranges::find(all_tasks(), task_name, &Task::name);
  if (named != all_tasks().end()) return *named;
  // Records of format 1 may not name it.
  return classes.empty() ? reconstruction_task() : classes_task();
}

std::string time_now() {
  const auto microseconds = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:06}Z", fmt::gmtime(static_cast<std::time_t>(microseconds / 1'000'000)),
                     microseconds % 1'000'000);
}

std::string new_run_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

Codec<Scoring> scoring_codec() {
  return config::fields::object<Scoring>({{"step", &Scoring::step},
                                          {"figures", &Scoring::figures, {write_figures, read_figures}},
                                          {"confusion", &Scoring::confusion, {write_matrix, read_matrix}},
                                          {"evidence", &Scoring::evidence, evidence_codec()}});
}

Codec<RunStart> start_codec() {
  return config::fields::object<RunStart>({{"time", &RunStart::time},
                                           {"step", &RunStart::step},
                                           {"version", &RunStart::version},
                                           {"device", &RunStart::device},
                                           {"threads", &RunStart::threads},
                                           {"changes", &RunStart::changes, config::fields::many<std::string>()}});
}

void save_record(const RunRecord& record, const fs::path& run_folder) {
  Value fields = record_codec(run_folder).write(record);
  fields.members().insert(fields.members().begin(), {"delta_run", kFormatVersion});
  write_file(run_folder / kRunRecordName, config::to_json(fields, 2) + "\n");
}

std::optional<RunRecord> read_record(const fs::path& run_folder) {
  if (!is_file(run_folder / kRunRecordName)) return std::nullopt;
  Value fields;
  try {
    fields = config::parse_json(read_text_file(run_folder / kRunRecordName, "record"));
  } catch (const BucketError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
  // Other programs have files of this name too.
  const Value* version = fields.find("delta_run");
  if (version == nullptr) return std::nullopt;
  if (*version != Value(kFormatVersion)) {
    throw Error(fmt::format("the run '{}' has format version {}, and this program reads version {}",
                            run_folder.string(), version->describe(), kFormatVersion),
                "install a newer delta");
  }
  for (const char* list : {"starts", "data", "classes"}) {
    if (!std::ranges::all_of(fields[list].items(), &Value::is_map)) return std::nullopt;
  }
  return made_safe(record_codec(run_folder).read(fields));
}

}  // namespace delta::ml
