#include "runs/report/report.h"

#include <algorithm>

#include "base/wording.h"
#include "config/yaml.h"
#include "data/built_in_files.h"
#include "runs/report/run_wording.h"
#include "runs/report/sections.h"

namespace delta::ml {
namespace {

// Even markup that got past the escaping could run nothing and fetch nothing.
constexpr const char* kPolicy =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
constexpr int kSecondsBetweenReloads = 15;
// A config may list thousands of files, and a pre-empted run may start hundreds of times.
constexpr size_t kMostConfigBytes = 100'000;
constexpr size_t kLatestStartsShown = 20;

Html style_sheet() {
  const auto& files = data::built_in_files();
  const auto file = std::ranges::find(files, "report/style.css", &data::BuiltInFile::path);
  DELTA_ASSERT(file != files.end());
  return {std::string(file->text)};
}

std::string name_of(const StoredRun& run) {
  return (std::filesystem::absolute(run.folder) / "").lexically_normal().parent_path().filename().string();
}

Html sample_legend(const SamplePictures& pictures, const imagery::ClassTable& classes) {
  Html legend;
  if (const std::optional<ColorRamp>& ramp = pictures.ramp) {
    for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      const double value = ramp->low + share * (ramp->high - ramp->low);
      legend += html("<span>{}{:.4g}</span>", swatch(ramp->color_of(value)), value);
    }
    return legend += html(
               "<span><i class='swatch unlabelled'></i>no label or no data</span>"
               "<span>{}an error of {:.3g} or more</span>",
               swatch(kMistakeColor), pictures.largest_error);
  }
  for (const imagery::MapClass& each : classes) legend += html("<span>{}</span>", class_label(each));
  legend +=
      html("<span><i class='swatch unlabelled'></i>{}</span>", classes.empty() ? "no data" : "no label or no data");
  return legend +=
         html("<span>{}{}</span>", swatch(kMistakeColor),
              classes.empty() ? fmt::format("an error of {:.2g} or more, after preprocessing", pictures.largest_error)
                              : "wrong, in the last column");
}

Html samples_section(const SamplePictures& pictures, const imagery::ClassTable& classes) {
  if (pictures.samples.empty()) return {};
  Html figures;
  for (const SamplePicture& sample : pictures.samples) {
    Html panels;
    const auto add = [&](const std::string& title, const std::string& png) {
      if (!png.empty()) panels += html("<div>{}<span>{}</span></div>", inline_png(png, title), title);
    };
    add("Image", sample.image);
    add("Truth", sample.truth);
    add(sample.truth.empty() ? "Reconstruction" : "Prediction", sample.prediction);
    add(sample.accuracy ? fmt::format("Errors: {}", format_percent(1 - *sample.accuracy)) : "Errors", sample.errors);
    const imagery::Window& window = sample.window;
    figures += html(
        "<figure class='sample'><figcaption><b><bdi>{}</bdi></b> &ensp;{} &times; {} pixels from column {}, row {}"
        "</figcaption><div class='panels'>{}</div></figure>\n",
        sample.file, window.columns, window.rows, window.column, window.row, panels);
  }
  return html(
      "<section><h2>Samples of the {} data</h2><p class='note'>With the weights of step {}. {}{}"
      "Red, green and blue show the bands <bdi>{}</bdi>.</p><p class='legend'>{}</p>\n{}</section>\n",
      pictures.purpose, format_count(pictures.step),
      pictures.purpose == "training" ? "The network has learnt from this very ground, so expect less elsewhere. " : "",
      classes.empty() ? "" : "The windows are chosen for their mix of classes, whatever the prediction. ",
      pictures.bands, sample_legend(pictures, classes), figures);
}

Html data_table(const RunRecord& record) {
  Html rows;
  for (const DataSummary& data : record.data) {
    rows += html("<tr><th>{}<td>{}<td>{}<td><code>{}</code>\n", data.purpose, format_count(data.scenes),
                 format_count(data.pixels), data.fingerprint);
  }
  return html("<table><thead><tr><th>Data<th>Scenes<th>{}<th>Fingerprint<tbody>\n{}</table>",
              !record.task()->uses_labels ? "Valid pixels" : "Labelled pixels", rows);
}

// The first, the latest, and all that changed something.
Html starts_table(const std::vector<RunStart>& starts) {
  Html rows;
  for (size_t index = 0; index < starts.size(); ++index) {
    const RunStart& start = starts[index];
    if (index > 0 && index + kLatestStartsShown < starts.size() && start.changes.empty()) continue;
    Html changes;
    for (const std::string& change : start.changes) changes += html("<small>{}</small>", change);
    rows += html("<tr><th>{}. &ensp;{}{}<td>{}<td>{}<td>{}\n", index + 1, format_time(start.time), changes,
                 format_count(start.step), start.version, start.device);
  }
  return html("<table><thead><tr><th>Start<th>From step<th>Version of delta<th>Device<tbody>\n{}</table>", rows);
}

Html config_listing(const StoredRun& run) {
  std::string yaml = config::to_yaml(essential_config(run));
  if (yaml.size() > kMostConfigBytes) yaml = yaml.substr(0, kMostConfigBytes) + "\n# config.yaml has the rest.\n";
  return html(
      "<details><summary>All settings that affect the result</summary><p class='note'>In the run's folder, "
      "<code>delta train config.yaml</code> repeats the run.</p><pre>{}</pre></details>",
      yaml);
}

Html record_section(const StoredRun& run) {
  Html recipe;
  for (const auto& [name, text] : recipe_of(run)) recipe += html("<dt>{}<dd>{}\n", name, text);
  return html("<section><h2>How it was made</h2><dl>\n{}</dl>{}{}{}</section>\n", recipe, data_table(run.record),
              starts_table(run.record.starts), config_listing(run));
}

Html page_header(const StoredRun& run) {
  const RunRecord& record = run.record;
  const std::string end = record.finished.empty() ? "" : ", finished " + format_time(record.finished);
  return html(
      "<header><h1><bdi>{0}</bdi> <span class='status {1}'>{1}</span></h1>"
      "<p class='note'>Training report &middot; <bdi>{2}</bdi> &middot; started {3}{4}</p></header>\n",
      name_of(run), to_string(record.status), record.network, format_time(record.started), end);
}

}  // namespace

std::string render_report(const StoredRun& run, const SamplePictures& pictures) {
  const RunRecord& record = run.record;
  Html body = page_header(run);
  body += summary_section(run);
  // Until there is a result, the curves are what the reader has come for.
  const bool has_finished = record.status == RunStatus::finished;
  if (!has_finished) body += curves_section(run);
  if (record.test) body += score_section("test", *record.test, record.classes);
  if (record.validation) body += score_section("validation", *record.validation, record.classes);
  if (has_finished) body += curves_section(run);
  body += samples_section(pictures, record.classes);
  body += record_section(run);
  const Html reload = record.status == RunStatus::running
                          ? html("<meta http-equiv='refresh' content='{}'>\n", kSecondsBetweenReloads)
                          : Html{};
  return html(
             "<!DOCTYPE html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
             "<meta http-equiv='Content-Security-Policy' content=\"{}\">\n"
             "<meta name='viewport' content='width=device-width, initial-scale=1'>\n{}"
             "<title>{}: training report</title>\n<style>\n{}</style>\n</head>\n"
             "<body>\n{}<footer>Written by delta for the run <code>{}</code></footer>\n</body>\n</html>\n",
             Html{kPolicy}, reload, name_of(run), style_sheet(), body, record.id)
      .markup;
}

}  // namespace delta::ml
