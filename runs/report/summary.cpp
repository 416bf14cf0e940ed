#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>

#include "base/wording.h"
#include "ml/metrics/score_report.h"
#include "runs/report/run_wording.h"
#include "runs/report/sections.h"

namespace delta::ml {
namespace {

constexpr size_t kMostClassesNamed = 5;
constexpr int64_t kFewestPixelsRanked = 30;

// The test's scores if there are any, since those of validation helped to choose the weights.
struct Headline {
  const Scoring* scoring = nullptr;
  std::string purpose;
};

Headline headline_of(const RunRecord& record) {
  if (record.test) return {&*record.test, "test"};
  return {record.validation ? &*record.validation : nullptr, "validation"};
}

Html card(const std::string& label, const std::string& figure, const std::string& remark) {
  return html("<div><span>{}</span><b>{}</b><small>{}</small></div>", label, figure, remark);
}

Html score_card(const std::string& label, const std::string& figure, const std::string& interval,
                const std::string& source) {
  return html("<div><span>{}</span><b>{}</b>{}<small>{}</small></div>", label, figure,
              interval.empty() ? Html{} : html("<small>95% interval {}</small>", interval), source);
}

Html class_cards(const JudgedScores& scores, const std::string& source) {
  if (!scores.scarce.empty()) {
    const std::string reason = "not all classes were scored";
    return card("Accuracy", "unknown", reason) += card("Mean IoU", "unknown", reason);
  }
  const std::optional<ScoreInterval>& accuracy = scores.accuracy_interval;
  const std::string percents = accuracy ? fmt::format("{:.1f} to {:.1f}%", std::floor(1000 * accuracy->low) / 10,
                                                      std::ceil(1000 * accuracy->high) / 10)
                                        : "";
  return score_card("Accuracy", format_percent(scores.accuracy), percents, source) +=
         score_card("Mean IoU", format_score(scores.mean_iou),
                    scores.mean_iou_interval ? format_interval(*scores.mean_iou_interval) : "", source);
}

Html quantity_cards(const Scoring& scoring, const std::string& source) {
  const std::map<std::string, ScoreInterval> intervals = error_intervals(scoring.evidence);
  Html all;
  for (const auto& [name, figure] : figures_of(scoring)) {
    if (name != "RMSE" && name != "R²") continue;
    const auto found = intervals.find(name == "RMSE" ? "rmse" : "r2");
    all += score_card(name, figure, found == intervals.end() ? "" : format_error_interval(found->second), source);
  }
  return all;
}

Html cards(const StoredRun& run, const Headline& headline) {
  const RunRecord& record = run.record;
  Html all;
  if (headline.scoring != nullptr) {
    const std::string source = fmt::format("on the {} data", headline.purpose);
    if (record.task()->has_classes) {
      all += class_cards(judge_scores(headline.scoring->confusion, headline.scoring->evidence), source);
    } else if (record.task()->uses_labels) {
      all += quantity_cards(*headline.scoring, source);
    } else if (headline.scoring->figures.contains("val_loss")) {
      all += card("Loss", fmt::format("{:.4g}", headline.scoring->figures.at("val_loss")), source);
    }
  }
  const bool is_short = record.total_steps && *record.total_steps != record.step;
  const double epochs = static_cast<double>(record.step) / static_cast<double>(record.steps_per_epoch);
  all += card("Steps", format_count(record.step),
              is_short ? "of " + format_count(*record.total_steps)
                       : fmt::format("{:.{}f} {}", epochs, record.step % record.steps_per_epoch == 0 ? 0 : 1,
                                     record.step == record.steps_per_epoch ? "epoch" : "epochs"));
  const std::optional<double> speed = megapixels_per_second(run);
  all += card("Time", format_duration(record.seconds), speed ? fmt::format("at {:.3g} Mpx/s", *speed) : "");
  return html("<div class='cards'>{}</div>\n", all);
}

// A page cannot know that its run was killed, so it says how old it is.
Html running_notice(const StoredRun& run) {
  std::string as_of;
  if (!run.progress.rows.empty() && run.progress.rows.back().figures.contains(kTimeColumn)) {
    const double time = run.progress.rows.back().figures.at(kTimeColumn);
    if (time > 0 && time < 1e11)
      as_of = fmt::format(" as of {:%Y-%m-%d %H:%M:%S} UTC", fmt::gmtime(static_cast<std::time_t>(time)));
  }
  const RunRecord& record = run.record;
  Html bar;
  if (record.total_steps && record.step > 0 && record.step < *record.total_steps) {
    const double done = static_cast<double>(record.step) / static_cast<double>(*record.total_steps);
    bar = html(" About {} remain.<span class='bar'><i style='width:{:.1f}%'></i></span>",
               format_duration(record.seconds * (1 - done) / done), 100 * done);
  }
  return html("<p class='notice running'>Training is under way{}, and this page reloads itself.{}</p>\n", as_of, bar);
}

Html status_notice(const StoredRun& run) {
  const RunRecord& record = run.record;
  if (record.status == RunStatus::finished) return {};
  if (record.status == RunStatus::running) return running_notice(run);
  if (record.status == RunStatus::failed) {
    return html("<p class='notice failed'>Training failed after {}: <samp>{}</samp></p>\n",
                count_of(record.step, "step"), record.error);
  }
  return html("<p class='notice'>Training was {} after {}. To continue it: <code>{}</code></p>\n",
              to_string(record.status), count_of(record.step, "step"), resume_command(run));
}

Html task_sentence(const RunRecord& record) {
  const std::string task = record.task()->aim(std::ssize(record.classes));
  const auto data = std::ranges::find(record.data, "training", &DataSummary::purpose);
  const std::string source =
      data == record.data.end()
          ? ""
          : fmt::format(", on {} in {}",
                        count_of(data->pixels, !record.task()->has_classes ? "pixel" : "labelled pixel"),
                        count_of(data->scenes, "scene"));
  return html("The network {} trained {}{}. ", record.status == RunStatus::running ? "is being" : "was", task, source);
}

// Only classes with enough pixels are ranked, and only if the two ends differ by more than chance would give.
Html ranking_sentence(const JudgedScores& scores, const imagery::ClassTable& classes) {
  std::vector<size_t> ranked;
  for (size_t index = 0; index < classes.size(); ++index) {
    if (scores.classes[index].pixels >= kFewestPixelsRanked && !scores.is_scarce(index)) ranked.push_back(index);
  }
  if (ranked.size() < 2) return {};
  const auto iou = [&](size_t index) { return scores.classes[index].iou.value_or(0); };
  const auto interval = [&](size_t index) {
    return scores.intervals[index].iou.value_or(ScoreInterval{iou(index), iou(index)});
  };
  const auto [worst, best] = std::ranges::minmax(ranked, {}, iou);
  if (iou(best) - iou(worst) <= std::hypot(iou(best) - interval(best).low, interval(worst).high - iou(worst)))
    return html("These data do not show that it maps one class better than another. ");
  return html("It does best on {} (IoU {}) and worst on {} ({}). ", class_label(classes[best]), format_score(iou(best)),
              class_label(classes[worst]), format_score(iou(worst)));
}

Html missed_sentence(const JudgedScores& scores, const imagery::ClassTable& classes) {
  std::vector<std::string> missed;
  int64_t pixels = 0;
  for (const size_t index : missed_classes(scores)) {
    missed.push_back(classes[index].name);
    pixels += scores.classes[index].pixels;
  }
  if (missed.empty()) return {};
  const std::string names =
      missed.size() > kMostClassesNamed ? fmt::format("{} of the classes", missed.size()) : join(missed, " or ");
  return html("<strong>It finds none of the {} of <bdi>{}</bdi> there.</strong> ", count_of(pixels, "pixel"), names);
}

Html class_sentences(const Headline& headline, const imagery::ClassTable& classes) {
  const Evidence& evidence = headline.scoring->evidence;
  const JudgedScores scores = judge_scores(headline.scoring->confusion, evidence);
  const std::string support = describe_support(scores.pixels, evidence);
  Html text =
      scores.scarce.empty()
          ? html("It gives the right class to {} of the pixels in the {} data, which are {}. ",
                 format_percent(scores.accuracy), headline.purpose, support)
          : html(
                "<strong>The {} data hold <bdi>{}</bdi>, so they cannot tell how good the whole map is.</strong> "
                "They are {}. Label more ground, with every class in several places. ",
                headline.purpose, describe_scarcity(scores, evidence, classes), support);
  text += ranking_sentence(scores, classes);
  return text += missed_sentence(scores, classes);
}

Html result_sentences(const RunRecord& record, const Headline& headline) {
  if (headline.scoring == nullptr) {
    const bool awaits_scores =
        record.status != RunStatus::finished &&
        std::ranges::any_of(record.data, [](const auto& data) { return data.purpose != "training"; });
    return html("{}", awaits_scores ? "It has not been scored yet."
                                    : "There is no validation or test data, so nothing here says how well it does on "
                                      "other ground.");
  }
  return record.task()->has_classes ? class_sentences(headline, record.classes) : Html{};
}

}  // namespace

Html summary_section(const StoredRun& run) {
  const Headline headline = headline_of(run.record);
  return html("{}{}<p class='summary'>{}{}</p>\n", status_notice(run), cards(run, headline), task_sentence(run.record),
              result_sentences(run.record, headline));
}

}  // namespace delta::ml
