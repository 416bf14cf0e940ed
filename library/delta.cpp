#include "library/include/delta/delta.h"

#include <algorithm>

#include "base/collect.h"
#include "base/log.h"
#include "base/shared_work.h"
#include "base/version.h"
#include "config/json.h"
#include "config/layers/layering.h"
#include "formats/model_file.h"
#include "library/turns.h"
#include "ml/metrics/intervals.h"
#include "ml/options/output_options.h"
#include "ml/options/review_options.h"
#include "runs/config/options.h"
#include "workflows/assessment/assessment.h"
#include "workflows/export/export.h"
#include "workflows/inspection/data_check.h"
#include "workflows/mapping/classify.h"
#include "workflows/mapping/predict.h"
#include "workflows/mapping/test.h"
#include "workflows/review/review.h"
#include "workflows/training/cross_validation.h"
#include "workflows/training/train.h"

namespace delta {
namespace {

namespace fs = std::filesystem;

config::Config load_config(const Settings& settings) {
  config::Layers layers{.files = settings.configs};
  for (const std::string& assignment : settings.assignments)
    layers.overrides.push_back(config::parse_assignment(assignment));
  return ml::put_into_effect(config::load_layers(ml::config_schema(), layers));
}

config::Config with_files(config::Config config, const char* section, const fs::path& files) {
  config.apply(config::dotted(section, "files"), config::Value(files.string()));
  return config;
}

std::optional<Interval> public_interval(const std::optional<ml::ScoreInterval>& interval) {
  return interval ? std::optional(Interval{interval->low, interval->high}) : std::nullopt;
}

ClassScores public_class_scores(const ml::ClassScores& each) {
  return {each.pixels, each.iou, each.precision, each.recall, each.f1};
}

void add_class_scores(const ml::TestResult& result, Scores& scores) {
  const ml::JudgedScores all = judge_scores(result.evaluation.confusion, result.evaluation.evidence);
  if (const auto interval = public_interval(all.accuracy_interval)) scores.intervals["accuracy"] = *interval;
  if (const auto interval = public_interval(all.mean_iou_interval)) scores.intervals["mean_iou"] = *interval;
  for (size_t index = 0; index < all.classes.size(); ++index) {
    ClassScores& own = scores.classes.emplace_back(public_class_scores(all.classes[index]));
    own.is_scarce = all.is_scarce(index);
    own.iou_interval = public_interval(all.intervals[index].iou);
    own.precision_interval = public_interval(all.intervals[index].precision);
    own.recall_interval = public_interval(all.intervals[index].recall);
    own.f1_interval = public_interval(all.intervals[index].f1);
    if (const auto& best = result.best_thresholds[index]) own.best_threshold = best->threshold;
  }
}

Scores public_scores(const ml::TestResult& result) {
  const ml::Evidence& evidence = result.evaluation.evidence;
  Scores scores{.pixels = compute_scores(result.evaluation.confusion).pixels,
                .figures = result.task->figures(result.evaluation),
                .json = config::to_json(report_fields(result)),
                .unit = evidence.unit,
                .units = evidence.units,
                .trained_pixels = result.trained_pixels};
  if (result.task->has_classes) {
    add_class_scores(result, scores);
  } else {
    for (const auto& [name, interval] : error_intervals(evidence))
      scores.intervals[name] = {interval.low, interval.high};
  }
  for (const ml::ImageScores& image : result.images) {
    scores.images.push_back({image.image, image.pixels, image.figures, collect(image.classes, public_class_scores),
                             image.unfamiliar_share});
    for (const int index : image.scarce) scores.images.back().classes[index].is_scarce = true;
  }
  return scores;
}

std::optional<Estimate> public_estimate(const std::optional<ml::Estimate>& estimate) {
  return estimate ? std::optional(Estimate{estimate->value, estimate->margin}) : std::nullopt;
}

}  // namespace

struct Model::Loaded {
  fs::path path;
  Settings settings;
  config::Config config;
  ml::Model model;
};

Model::Model(const fs::path& path, const Settings& settings)
    : loaded_(in_turn([&] {
        config::Config config = load_config(settings);
        // Options of the images are only read once some are named. None is opened yet.
        ml::Model model = ml::load_for_mapping(path, {path, with_files(config, ml::kEvaluationData.images, ".")});
        return std::make_shared<const Loaded>(Loaded{path, settings, std::move(config), std::move(model)});
      })) {}

int Model::band_count() const { return static_cast<int>(loaded_->model.inputs.bands.size()); }

int Model::image_band_count() const {
  const ml::InputDescription& inputs = loaded_->model.inputs;
  // A foreign model whose bands are chosen by number takes any image that has them.
  if (inputs.file_bands == 0) return std::ranges::max(inputs.read_bands(), {}, &ml::InputBand::number).number;
  return inputs.file_bands;
}

std::vector<ModelClass> Model::classes() const {
  return collect(loaded_->model.classes, [](const auto& each) {
    return ModelClass{each.value, each.name, each.color};
  });
}

std::vector<fs::path> Model::classify(const fs::path& images, const fs::path& map, Existing existing,
                                      std::map<fs::path, double>* unfamiliar_shares) const {
  return in_turn([&] {
    config::Config config = with_files(loaded_->config, ml::kEvaluationData.images, images);
    config.apply(ml::option::kEvaluationOutput.key, config::Value(map.string()));
    set_sharing_threads(ml::thread_count(config));
    std::vector<fs::path> written;
    const ml::ClassifyRequest request{.model = loaded_->path,
                                      .config = config,
                                      .as_given = &loaded_->config,
                                      .overwrite = existing == Existing::overwrite,
                                      .on_written = [&](const fs::path& file) { written.push_back(file); }};
    const ml::ClassifyResult result = ml::classify(loaded_->model, request);
    for (const ml::ImageOutcome& image : result.images) {
      if (unfamiliar_shares != nullptr && image.unfamiliar_share)
        (*unfamiliar_shares)[image.image] = *image.unfamiliar_share;
    }
    ml::conclude(result.images);
    return written;
  });
}

Prediction Model::predict(const Array& pixels, Probabilities probabilities) const {
  return in_turn([&] {
    set_sharing_threads(ml::thread_count(loaded_->config));
    const auto& [values, bands, rows, columns] = pixels;
    const bool is_empty = values == nullptr || std::min({bands, rows, columns}) < 1;
    const size_t count = is_empty ? 0 : static_cast<size_t>(bands) * rows * columns;
    ml::PredictResult result =
        ml::predict(loaded_->model,
                    {{{values, count}, bands, rows, columns}, loaded_->config, probabilities == Probabilities::keep});
    return Prediction{std::move(result.classes), std::move(result.values), result.unfamiliar_share};
  });
}

Scores Model::test(const fs::path& images, const fs::path& labels) const {
  return in_turn([&] {
    config::Config config = loaded_->config;
    if (!images.empty()) config = with_files(config, ml::kTestData.images, images);
    if (!labels.empty()) config = with_files(config, ml::kTestData.labels, labels);
    set_sharing_threads(ml::thread_count(config));
    const std::vector<config::Override> overrides = collect(loaded_->settings.assignments, config::parse_assignment);
    return public_scores(ml::test(loaded_->model, {loaded_->path, config, overrides}));
  });
}

fs::path train(const Settings& settings, const fs::path& run_folder) {
  return in_turn([&] {
    config::Config config = load_config(settings);
    ml::TrainingRequest request{.run_folder = run_folder, .configs = settings.configs, .resume = ml::ResumeRequest{}};
    if (ml::cross_validates(config)) request.model = run_folder / ml::kModelFileName;
    return ml::train(std::move(config), request).model;
  });
}

DataReport validate(const Settings& settings) {
  return in_turn([&] {
    const ml::DataCheck check = ml::check_data(load_config(settings));
    DataReport report{.json = config::to_json(report_fields(check))};
    for (const log::Finding& finding : check.findings)
      (finding.is_error ? report.errors : report.warnings).push_back({finding.message, finding.hint});
    return report;
  });
}

ReviewReport review(const Settings& settings, const fs::path& output, const fs::path& model, Existing existing) {
  return in_turn([&] {
    config::Config config = load_config(settings);
    config.apply(ml::option::kReviewOutput.key, config::Value(output.string()));
    const ml::Review result = ml::review(config, {.model = model, .overwrite = existing == Existing::overwrite});
    ReviewReport report{.json = config::to_json(review_fields(result))};
    const ml::NextPlaces places = result.places.value_or(ml::NextPlaces());
    for (const ml::NextPlace& each : places.list) {
      const imagery::Window& square = each.window;
      report.places.push_back(
          {each.image, square.row, square.column, square.rows, square.columns, each.score, each.reason});
    }
    if (!result.suspects) return report;
    for (const ml::Suspect& each : result.suspects->list) {
      report.suspects.push_back({to_string(each.kind), each.score, label_text(result, each.labelled),
                                 label_text(result, each.suggested), each.file, each.id});
    }
    return report;
  });
}

void export_model(const fs::path& model, const fs::path& output, Existing existing,
                  const std::optional<Settings>& settings) {
  take_turn([&] {
    ml::ExportRequest request{.model = model, .output = output, .overwrite = existing == Existing::overwrite};
    if (settings) request.config = load_config(*settings);
    ml::export_model(request);
  });
}

void draw_sample(const fs::path& map, const fs::path& points, int64_t count, int64_t seed, Existing existing) {
  take_turn([&] { ml::write_sample({map, points, count, seed, existing == Existing::overwrite}); });
}

Assessment assess(const fs::path& map, const fs::path& points, const std::string& field) {
  return in_turn([&] {
    const auto [strata, counts, estimates] = ml::assess({map, points, field});
    Assessment assessment{*public_estimate(estimates.accuracy)};
    for (size_t index = 0; index < counts.size(); ++index) {
      const ml::ClassEstimates& each = estimates.classes[index];
      assessment.classes.push_back({strata.values[index], strata.names[index], strata.areas[index],
                                    *public_estimate(each.area), public_estimate(each.users_accuracy),
                                    public_estimate(each.producers_accuracy)});
    }
    return assessment;
  });
}

void set_message_handler(std::function<void(std::string_view)> handler) { log::redirect(std::move(handler)); }

std::string version() { return std::string(program_version()); }

}  // namespace delta
