#include "runs/tracking/series.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>

#include "base/collect.h"
#include "base/files/places.h"
#include "base/wording.h"

namespace delta::ml {
namespace {

// MLflow allows 250, and a name may need a serial number.
constexpr size_t kMostNameBytes = 240;

// MLflow takes the letters and digits of any script, and a few signs. It refuses combining marks.
bool is_allowed(std::string_view character) {
  utf8proc_int32_t code = 0;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(character.data());
  if (utf8proc_iterate(bytes, std::ssize(character), &code) < 0) return false;
  const std::string_view category = utf8proc_category_string(code);
  return category[0] == 'L' || category == "Nd" || std::string_view("_-. /").find(character) != std::string::npos;
}

std::string allowed_name(std::string_view column) {
  std::string name;
  for (const std::string_view character : characters_of(column)) {
    if (name.size() < kMostNameBytes) name += is_allowed(character) ? character : "_";
  }
  // Some stores keep a metric in a file of its name.
  const std::string framed = "/" + name + "/";
  if (framed.find("//") != std::string::npos || framed.find("/.") != std::string::npos) {
    std::ranges::replace_if(
        name, [](char letter) { return letter == '/' || letter == '.'; }, '_');
  }
  return name;
}

class PointList {
 public:
  // A column's name depends only on those before it, so that it stays the same as rows are added.
  const std::string& name(const std::string& column) {
    const auto [found, is_new] = names_.try_emplace(column, allowed_name(column));
    if (is_new) {
      const std::string stem = found->second;
      for (int serial = 2; !taken_.insert(found->second).second; ++serial) {
        found->second = fmt::format("{}_{}", stem, serial);
      }
    }
    return found->second;
  }

  void add(const std::string& column, int64_t step, double value, double time) {
    const std::string& allowed = name(column);
    points_.try_emplace({step, allowed}, Point{allowed, step, value, time});
  }

  std::vector<Point> in_order() const {
    return collect(points_, [](const auto& entry) { return entry.second; });
  }

 private:
  std::map<std::string, std::string> names_;
  std::set<std::string> taken_;
  std::map<std::pair<int64_t, std::string>, Point> points_;
};

double time_at(const StoredRun& run, int64_t step) {
  const auto after = std::ranges::upper_bound(run.progress.rows, step, {}, &FigureRow::step);
  const bool is_known = after != run.progress.rows.begin() && after[-1].figures.contains(kTimeColumn);
  return is_known ? after[-1].figures.at(kTimeColumn) : unix_seconds(run.record.started);
}

// A chart has no room for a remark, so an accuracy that leaves out a class says so in its name.
std::string tracked_name(const std::string& column, const Figures& figures) {
  return column == "val_accuracy" && figures.contains(kPartialMeanIouColumn) ? "val_partial_accuracy" : column;
}

void add_scores(PointList& points, const StoredRun& run, const std::optional<Scoring>& scoring, const char* prefix) {
  if (!scoring) return;
  for (const auto& [column, value] : scoring->figures) {
    points.add(prefix + tracked_name(column, scoring->figures).substr(column.find('_') + 1), run.record.step, value,
               last_activity(run));
  }
}

}  // namespace

std::vector<Point> points_of(const StoredRun& run) {
  PointList points;
  for (const std::string& column : run.metrics.columns) points.name(column);
  for (const FigureRow& row : run.metrics.rows) {
    const double time = time_at(run, row.step);
    points.add("epoch", row.step, static_cast<double>(row.epoch), time);
    for (const auto& [column, value] : row.figures)
      points.add(tracked_name(column, row.figures), row.step, value, time);
  }
  for (const FigureRow& row : run.progress.rows) {
    const double time = time_at(run, row.step);
    for (const auto& [column, value] : row.figures) {
      // This loss is a mean over fewer steps than that of metrics.csv.
      if (column != kTimeColumn) points.add(column == "loss" ? "recent_loss" : column, row.step, value, time);
    }
  }
  if (run.record.status == RunStatus::finished) {
    add_scores(points, run, run.record.validation, "kept_val_");
    add_scores(points, run, run.record.test, "test_");
  }
  return points.in_order();
}

double unix_seconds(const std::string& time) {
  std::tm parts{};
  double seconds = 0;
  if (!(std::istringstream(time) >> std::get_time(&parts, "%Y-%m-%dT%H:%M:") >> seconds)) return 0;
  const std::chrono::sys_days day = std::chrono::year(1900 + parts.tm_year) / (parts.tm_mon + 1) / parts.tm_mday;
  const auto minute = day.time_since_epoch() + std::chrono::hours(parts.tm_hour) + std::chrono::minutes(parts.tm_min);
  return std::chrono::duration<double>(minute).count() + seconds;
}

double last_activity(const StoredRun& run) {
  const double started = unix_seconds(run.record.starts.empty() ? run.record.started : run.record.starts.back().time);
  return std::max({started, time_at(run, INT64_MAX), unix_seconds(run.record.finished)});
}

std::string name_of(const StoredRun& run) { return identity_of(run.folder).filename().string(); }

}  // namespace delta::ml
