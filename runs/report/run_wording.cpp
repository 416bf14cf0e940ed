#include "runs/report/run_wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/wording.h"
#include "config/yaml.h"
#include "runs/config/options.h"

namespace delta::ml {
namespace {

using config::Value;

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-./").find(static_cast<char>(letter)) != std::string::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return quoted + "'";
}

Value essential_part(const Value& tree, const std::string& prefix) {
  Value kept = Value::map();
  for (const auto& [key, value] : tree.members()) {
    if (is_incidental(prefix + key)) continue;
    const bool is_section = value.is_map() && !value.members().empty();
    Value part = is_section ? essential_part(value, prefix + key + ".") : value;
    if (!is_section || !part.members().empty()) kept.members().push_back({key, std::move(part)});
  }
  return kept;
}

// "Adam (learning_rate: 0.001)" for a choice with arguments.
std::string in_words(const Value& value, const char* separator = ", ") {
  if (value.is_scalar()) return value.text();
  std::vector<std::string> parts;
  for (const Value& item : value.items()) parts.push_back(in_words(item));
  if (!parts.empty()) return join(parts, separator);
  if (!value.is_map() || value.members().size() != 1) return config::to_yaml_line(value);
  const auto& [name, arguments] = value.members()[0];
  if (!arguments.is_map()) return arguments.is_null() ? name : config::to_yaml_line(value);
  for (const auto& [key, argument] : arguments.members())
    parts.push_back(key + ": " + (argument.is_list() ? config::to_yaml_line(argument) : in_words(argument)));
  return parts.empty() ? name : fmt::format("{} ({})", name, join(parts));
}

}  // namespace

std::string format_score(std::optional<double> score) { return score ? fmt::format("{:.3f}", *score) : "-"; }

std::string format_percent(std::optional<double> share) { return share ? fmt::format("{:.1f}%", 100 * *share) : "-"; }

std::string format_time(const std::string& time) {
  constexpr size_t kUpToMinutes = 16;
  return time.size() < kUpToMinutes ? time : fmt::format("{} {} UTC", time.substr(0, 10), time.substr(11, 5));
}

std::string format_steps(const RunRecord& record) {
  const bool is_short = record.total_steps && *record.total_steps != record.step;
  return format_count(record.step) + (is_short ? " of " + format_count(*record.total_steps) : "");
}

std::string resume_command(const StoredRun& run) {
  if (run.record.status == RunStatus::finished || run.record.status == RunStatus::running) return "";
  return "delta train --resume " + shell_word(run.folder.string());
}

NamedTexts figures_of(const Scoring& scoring) {
  NamedTexts texts;
  Figures rest = scoring.figures;
  const bool is_partial = !scarce_classes(compute_scores(scoring.confusion), scoring.evidence).empty();
  rest.erase(kPartialMeanIouColumn);
  if (const auto found = rest.extract("val_accuracy"))
    texts.emplace_back("accuracy", format_percent(found.mapped()) + (is_partial ? " (not of all classes)" : ""));
  if (const auto found = rest.extract("val_mean_iou")) texts.emplace_back("mean IoU", format_score(found.mapped()));
  if (rest.contains("val_bias")) {
    for (const auto& [column, name] :
         {std::pair("val_rmse", "RMSE"), {"val_mae", "MAE"}, {"val_bias", "bias"}, {"val_r2", "R²"}}) {
      if (const auto found = rest.extract(column)) texts.emplace_back(name, fmt::format("{:.4g}", found.mapped()));
    }
  }
  if (const auto found = rest.extract("val_loss")) texts.emplace_back("loss", fmt::format("{:.4g}", found.mapped()));
  for (const auto& [name, figure] : rest)
    texts.emplace_back(name.starts_with("val_") ? name.substr(4) : name, fmt::format("{:.4g}", figure));
  return texts;
}

NamedTexts recipe_of(const StoredRun& run) {
  NamedTexts texts{
      {"network", fmt::format("{}, {}", run.record.network, count_of(run.record.parameters, "parameter"))}};
  const auto add = [&](const char* name, const char* section, const char* key, const char* separator = ", ") {
    const Value* keys = run.config.find(section);
    const Value* value = keys == nullptr ? nullptr : keys->find(key);
    if (value != nullptr && !value->is_null()) texts.emplace_back(name, in_words(*value, separator));
  };
  add("tile size", "io", "tile_size", "x");
  add("batch size", "train", "batch_size");
  add("loss", "train", "loss", " + ");
  add("optimizer", "train", "optimizer");
  add("seed", "train", "seed");
  return texts;
}

std::optional<double> megapixels_per_second(const StoredRun& run) {
  // Every step has as many pixels, so the mean is harmonic, and weighted by steps.
  double steps = 0;
  double time = 0;
  int64_t step_before = 0;
  for (const FigureRow& row : run.progress.rows) {
    const auto count = static_cast<double>(row.step - std::exchange(step_before, row.step));
    const auto speed = row.figures.find(kSpeedColumn);
    if (speed == row.figures.end() || !std::isfinite(speed->second) || speed->second <= 0) continue;
    steps += count;
    time += count / speed->second;
  }
  return time > 0 ? std::optional(steps / time) : std::nullopt;
}

Value essential_config(const StoredRun& run) { return essential_part(run.config, ""); }

}  // namespace delta::ml
