#include "cluster/jobs/tuning_metric.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <sstream>

#include "base/files/atomic_file.h"
#include "base/files/places.h"
#include "base/wording.h"
#include "cluster/jobs/job_options.h"
#include "config/json.h"

namespace delta::ml {
namespace {

constexpr std::string_view kPrefix = "val_";
constexpr size_t kLinesKept = 100;

std::string plain_name(const std::string& name) {
  return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name;
}

}  // namespace

TuningMetric choose_tuning_metric(const config::Config& config, const JobEnvironment& environment,
                                  const std::vector<std::string>& columns) {
  const std::string& tag = environment.metric_tag;
  const std::optional<std::string> asked = config.find(option::kJobMetric);
  const std::vector<std::string> wishes = asked         ? std::vector{*asked}
                                          : tag.empty() ? std::vector<std::string>{"mean_iou", "rmse", "loss"}
                                                        : std::vector{tag};
  std::vector<std::string> names;
  for (const std::string& column : columns) names.push_back(plain_name(column));
  for (const std::string& wish : wishes) {
    auto found = std::ranges::find(names, plain_name(wish));
    if (found == names.end()) found = std::ranges::find(names, plain_name(lower_case(wish)));
    if (found != names.end()) return {columns[found - names.begin()], tag.empty() ? wish : tag};
  }
  // Another figure than the service expects may even have the other direction.
  const std::string hint = "set job.metric to one of " + join(names);
  if (asked) throw config.error(option::kJobMetric, fmt::format("this run has no figure '{}'", *asked), hint);
  throw Error(fmt::format("the tuning service asks for '{}', which is no figure of this run", printable(tag)), hint);
}

void report_to_tuner(const JobEnvironment& environment, const std::string& tag, double value, int64_t step,
                     const std::string& checkpoint) {
  std::deque<std::string> lines;
  std::error_code absent;
  if (std::filesystem::exists(environment.metric_file, absent)) {
    std::istringstream text(read_file(environment.metric_file));
    for (std::string line; std::getline(text, line);) lines.push_back(line);
  }
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  lines.push_back(config::to_json(config::Value::map({{"timestamp", now.count()},
                                                      {"trial", environment.trial.empty() ? "0" : environment.trial},
                                                      {"global_step", std::to_string(step)},
                                                      {"checkpoint_path", checkpoint},
                                                      {tag, fmt::format("{}", value)}})));
  while (lines.size() > kLinesKept) lines.pop_front();
  write_file(environment.metric_file, join({lines.begin(), lines.end()}, "\n") + "\n");
}

}  // namespace delta::ml
