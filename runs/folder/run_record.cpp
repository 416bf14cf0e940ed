#include "runs/folder/run_record.h"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <random>
#include <sstream>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/url_secrets.h"
#include "config/json.h"
#include "config/secrets.h"
#include "config/text_file.h"
#include "runs/folder/exact_numbers.h"
#include "runs/folder/run_files.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Value;

constexpr int64_t kFormatVersion = 1;
constexpr std::array kStatusWords = {"running", "finished", "interrupted", "stopped", "failed", "killed"};

template <class Item, class Describe>
Value list_with(const std::vector<Item>& items, Describe describe) {
  Value list = Value::list();
  for (const Item& item : items) list.items().push_back(describe(item));
  return list;
}

template <class Read>
auto items_with(const Value& list, Read read) {
  std::vector<decltype(read(list))> items;
  for (const Value& item : list.items()) items.push_back(read(item));
  return items;
}

Value text_or_null(const std::string& text) { return text.empty() ? Value() : Value(text); }
std::string text_of(const Value& value) { return value.is_null() ? "" : value.text(); }

Value describe_start(const RunStart& start) {
  return Value::map({{"time", start.time},
                     {"step", start.step},
                     {"version", start.version},
                     {"device", start.device},
                     {"threads", start.threads},
                     {"changes", config::list_of(start.changes)}});
}

RunStart read_start(Value fields) {
  return {text_of(fields["time"]),   fields["step"].integer(),    text_of(fields["version"]),
          text_of(fields["device"]), fields["threads"].integer(), items_with(fields["changes"], text_of)};
}

Value describe_data(const DataSummary& data) {
  return Value::map(
      {{"purpose", data.purpose}, {"scenes", data.scenes}, {"pixels", data.pixels}, {"fingerprint", data.fingerprint}});
}

DataSummary read_data(Value fields) {
  return {text_of(fields["purpose"]), fields["scenes"].integer(), fields["pixels"].integer(),
          text_of(fields["fingerprint"])};
}

Value describe_class(const imagery::MapClass& each) {
  return Value::map({{"value", each.value}, {"name", each.name}, {"color", imagery::format_color(each.color)}});
}

imagery::MapClass read_class(Value fields) {
  const std::string digits = fields["color"].text().substr(fields["color"].text().empty() ? 0 : 1);
  return {fields["value"].integer(), text_of(fields["name"]),
          static_cast<imagery::Color>(std::strtoul(digits.c_str(), nullptr, 16) & 0xffffff)};
}

std::optional<Scoring> scoring_if_whole(const Value& fields, const imagery::ClassTable& classes) {
  if (!fields.is_map()) return std::nullopt;
  Scoring scoring = read_scoring(fields);
  if (scoring.confusion.classes() != std::max<int64_t>(std::ssize(classes), 1)) return std::nullopt;
  return scoring;
}

// It becomes part of files' names and of queries.
std::string id_in(const Value& value) {
  return text_of(value).find_first_not_of("0123456789abcdef") == std::string::npos ? text_of(value) : "";
}

RunRecord record_of(Value fields, const fs::path& folder) {
  const auto* status = std::ranges::find(kStatusWords, fields["status"].text());
  RunRecord record{
      .id = id_in(fields["id"]),
      .configs = items_with(
          fields["configs"],
          [&](const Value& name) { return is_bucket_url(name.text()) ? fs::path(name.text()) : folder / name.text(); }),
      .settings = config::with_secret_settings_hidden(fields["settings"], {}),
      .status =
          status == kStatusWords.end() ? RunStatus::failed : static_cast<RunStatus>(status - kStatusWords.begin()),
      .error = without_url_secrets(text_of(fields["error"])),
      .started = text_of(fields["started"]),
      .finished = text_of(fields["finished"]),
      .starts = items_with(fields["starts"], read_start),
      .folder = text_of(fields["folder"]),
      .first_model = text_of(fields["first_model"]),
      .first_weights = text_of(fields["first_weights"]),
      .network = text_of(fields["network"]),
      .parameters = fields["parameters"].integer(),
      .classes = items_with(fields["classes"], read_class),
      .quantity = text_of(fields["quantity"]),
      .data = items_with(fields["data"], read_data),
      .step = fields["step"].integer(),
      .steps_per_epoch = std::max<int64_t>(fields["steps_per_epoch"].integer(), 1),
      .seconds = fields["seconds"].number(),
      .copies = items_with(fields["copies"], text_of),
      .callback_files = items_with(fields["callback_files"], text_of)};
  if (!fields["total_steps"].is_null()) record.total_steps = fields["total_steps"].integer();
  record.validation = scoring_if_whole(fields["validation"], record.classes);
  record.test = scoring_if_whole(fields["test"], record.classes);
  return record;
}

}  // namespace

std::string to_string(RunStatus status) { return kStatusWords.at(static_cast<size_t>(status)); }

std::string time_now() {
  const auto microseconds = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:06}Z", fmt::gmtime(static_cast<std::time_t>(microseconds / 1'000'000)),
                     microseconds % 1'000'000);
}

std::string new_run_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

// A row of the matrix is one text, so that many classes do not pass the limit on a document's values.
Value describe_scoring(const Scoring& scoring) {
  Value figures = Value::map();
  for (const auto& [name, figure] : scoring.figures) figures[name] = exact_value(figure);
  Value rows = Value::list();
  for (int truth = 0; truth < scoring.confusion.classes(); ++truth) {
    std::string row;
    for (int given = 0; given < scoring.confusion.classes(); ++given) {
      row += fmt::format("{}{}", given == 0 ? "" : " ", scoring.confusion.at(truth, given));
    }
    rows.items().emplace_back(row);
  }
  return Value::map({{"step", scoring.step}, {"figures", figures}, {"confusion", rows}});
}

Scoring read_scoring(Value fields) {
  std::vector<Value> rows = fields["confusion"].items();
  // Each count takes two letters, so a matrix is never larger than its text.
  if (std::ranges::any_of(rows, [&](const Value& row) { return row.text().size() + 1 < 2 * rows.size(); }))
    rows.clear();
  Scoring scoring{fields["step"].integer(), ConfusionMatrix(static_cast<int>(rows.size()))};
  for (int truth = 0; truth < std::ssize(rows); ++truth) {
    std::istringstream counts(rows[truth].text());
    int64_t count = 0;
    for (int given = 0; given < std::ssize(rows) && counts >> count; ++given)
      scoring.confusion.add(truth, given, count);
  }
  for (const config::Member& figure : fields["figures"].members())
    scoring.figures[figure.key] = exact_number(figure.value);
  return scoring;
}

void save_record(const RunRecord& record, const fs::path& run_folder) {
  // Relative, so that a project can be moved as a whole.
  const auto relative = [&](const fs::path& file) {
    const fs::path name = identity_of(file);
    const fs::path folder = identity_of(run_folder);
    return Value((is_bucket_url(name) || is_bucket_url(folder) ? name : name.lexically_proximate(folder)).string());
  };
  const Value fields = Value::map({{"delta_run", kFormatVersion},
                                   {"id", record.id},
                                   {"configs", list_with(record.configs, relative)},
                                   {"settings", record.settings},
                                   {"status", to_string(record.status)},
                                   {"error", text_or_null(record.error)},
                                   {"started", record.started},
                                   {"finished", text_or_null(record.finished)},
                                   {"starts", list_with(record.starts, describe_start)},
                                   {"folder", record.folder},
                                   {"first_model", text_or_null(record.first_model)},
                                   {"first_weights", text_or_null(record.first_weights)},
                                   {"network", record.network},
                                   {"parameters", record.parameters},
                                   {"classes", list_with(record.classes, describe_class)},
                                   {"quantity", text_or_null(record.quantity)},
                                   {"data", list_with(record.data, describe_data)},
                                   {"step", record.step},
                                   {"total_steps", record.total_steps ? Value(*record.total_steps) : Value()},
                                   {"steps_per_epoch", record.steps_per_epoch},
                                   {"seconds", std::round(1000 * record.seconds) / 1000},
                                   {"validation", record.validation ? describe_scoring(*record.validation) : Value()},
                                   {"test", record.test ? describe_scoring(*record.test) : Value()},
                                   {"copies", config::list_of(record.copies)},
                                   {"callback_files", config::list_of(record.callback_files)}});
  write_file(run_folder / kRunRecordName, config::to_json(fields, 2) + "\n");
}

std::optional<RunRecord> read_record(const fs::path& run_folder) {
  if (!is_file(run_folder / kRunRecordName)) return std::nullopt;
  Value fields;
  try {
    fields = config::parse_json(config::read_text_file(run_folder / kRunRecordName, "record"));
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
  return record_of(std::move(fields), run_folder);
}

}  // namespace delta::ml
