#include "runs/tracking/series.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>

#include "base/files/places.h"

namespace delta::ml {
namespace {

// MLflow allows 250, and a name may need a serial number.
constexpr size_t kMostNameBytes = 240;

// MLflow takes the letters of any script, and no other signs. These are the common scripts.
bool is_foreign_letter(char32_t code) {
  static constexpr std::array<std::pair<char32_t, char32_t>, 12> kLetters = {{{0xC0, 0xD6},
                                                                              {0xD8, 0xF6},
                                                                              {0xF8, 0x24F},
                                                                              {0x3A3, 0x3CE},
                                                                              {0x38E, 0x3A1},
                                                                              {0x400, 0x481},
                                                                              {0x5D0, 0x5EA},
                                                                              {0x620, 0x64A},
                                                                              {0x3041, 0x3096},
                                                                              {0x30A1, 0x30FA},
                                                                              {0x4E00, 0x9FA5},
                                                                              {0xAC00, 0xD7A3}}};
  return std::ranges::any_of(kLetters, [&](const auto& range) { return range.first <= code && code <= range.second; });
}

std::string_view first_character(std::string_view text) {
  size_t length = 1;
  while (length < text.size() && (text[length] & 0xC0) == 0x80) ++length;
  return text.substr(0, length);
}

bool is_allowed(std::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  if (character.size() == 1)
    return std::isalnum(first) != 0 || std::string_view("_-. /").find(character) != std::string::npos;
  char32_t code = first & (0x7F >> std::min<size_t>(character.size(), 7));
  for (const char byte : character.substr(1)) code = (code << 6) | (byte & 0x3F);
  return is_foreign_letter(code);
}

std::string allowed_name(std::string_view column) {
  std::string name;
  while (!column.empty() && name.size() < kMostNameBytes) {
    const std::string_view character = first_character(column);
    name += is_allowed(character) ? character : "_";
    column.remove_prefix(character.size());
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
    std::vector<Point> points;
    for (const auto& [key, point] : points_) points.push_back(point);
    return points;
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

void add_scores(PointList& points, const StoredRun& run, const std::optional<Scoring>& scoring, const char* prefix) {
  if (!scoring) return;
  for (const auto& [column, value] : scoring->figures) {
    points.add(prefix + column.substr(column.find('_') + 1), run.record.step, value, last_activity(run));
  }
}

}  // namespace

std::vector<Point> points_of(const StoredRun& run) {
  PointList points;
  for (const std::string& column : run.metrics.columns) points.name(column);
  for (const FigureRow& row : run.metrics.rows) {
    const double time = time_at(run, row.step);
    points.add("epoch", row.step, static_cast<double>(row.epoch), time);
    for (const auto& [column, value] : row.figures) points.add(column, row.step, value, time);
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
