#include "ml/survey/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/scenes/pixel_size.h"
#include "ml/survey/scan.h"

namespace delta::ml {
namespace {

// In metres. A model that is trained further keeps its size, unless the new images' is far from it.
double pixel_size_of(const OpenedSet& set, const DatasetSettings& settings, bool has_model) {
  const auto size_of = [](const imagery::RasterInfo* image) { return image->georeference.pixel_size; };
  std::vector<const imagery::RasterInfo*> images;
  for (const OpenedScene& scene : set.scenes) {
    if (size_of(&scene.image->info()) > 0) images.push_back(&scene.image->info());
  }
  const double before = set.inputs.pixel_size;
  if (images.empty()) return before;
  std::ranges::stable_sort(images, {}, size_of);
  const double finest = size_of(images.front());
  const double coarsest = size_of(images.back());
  if (!imagery::are_far_apart(finest, coarsest)) {
    const double median = size_of(images[images.size() / 2]);
    const bool is_other = before > 0 && imagery::are_far_apart(median, before) && !settings.is_resumed;
    return !has_model || is_other ? median : before;
  }
  if (settings.is_resumed || settings.images.reading.pixel_size == imagery::kOwnPixelSize) return 0;
  throw Error(
      fmt::format("the training images have pixels of different sizes: {:.3g} m in '{}', and {:.3g} m in '{}'", finest,
                  images.front()->path.string(), coarsest, images.back()->path.string()),
      fmt::format("a network knows things by their size in pixels. Add --set dataset.images.pixel_size={:.3g} to "
                  "resample them all to one size, or set that key to file to train on them as they are",
                  coarsest));
}

void uncover_unlabelled(LabelledScene& scene) {
  Coverage labelled(scene.size);
  scene.for_each_truth(whole(scene.size), [&](const imagery::Window& window, const std::vector<int32_t>& classes) {
    std::vector<uint8_t> counted(classes.size());
    std::ranges::transform(classes, counted.begin(), [](int32_t index) { return index != imagery::kNoClass; });
    labelled.record(window, counted);
  });
  scene.coverage = std::move(labelled);
}

void check_pixels(const Dataset& dataset, const Scan& scan, const std::filesystem::path& area,
                  const std::string& purpose) {
  const LabelledScene& first = dataset.scenes.front();
  if (scan.statistics.count() == 0 && !area.empty()) {
    throw Error(fmt::format("the area of interest '{}' holds no valid pixel of the {} images, such as '{}'",
                            imagery::public_name(area).string(), purpose, first.image->path().string()),
                "lay it over the images in a GIS, and check labels.aoi");
  }
  if (scan.statistics.count() == 0) {
    throw Error(
        fmt::format("every pixel of the {} images, such as '{}', is nodata", purpose, first.image->path().string()),
        "check the files' nodata value and masks; images.nodata_value and images.alpha override them");
  }
  if (dataset.labelled_pixels() == 0) {
    throw Error(fmt::format("the {} labels, such as '{}', give no {} to any valid pixel", purpose,
                            first.labels->path().string(), dataset.task->has_classes ? "class" : "value"),
                "check labels.ignore, dataset.classes and the labels' nodata value (labels.nodata_value)");
  }
  if (scan.not_finite > 0)
    log::note(fmt::format("Masked {} with NaN or infinite values", count_of(scan.not_finite, purpose + " pixel")));
}

void record_statistics(const Scan& scan, InputDescription& inputs) {
  const imagery::BandStatistics& statistics = scan.statistics;
  for (int index = 0; index < statistics.band_count(); ++index) {
    InputBand& band = inputs.bands[index];
    if (!statistics.has_values(index) && std::ranges::none_of(inputs.sources, &imagery::TrainedSource::fills)) {
      log::note_first<InputBand>(
          fmt::format("Band {} has no data in any training pixel, so the model does without it", band.number));
      band.deviation = band.deviation_after_steps = 0;
      continue;
    }
    if (!statistics.has_values(index)) {
      throw Error(fmt::format("the band '{}' has no value in any valid training pixel", band.name),
                  "check its source's files, mask and nodata value");
    }
    band.mean = statistics.mean(index);
    band.deviation = statistics.deviation(index);
    band.minimum = statistics.minimum(index);
    band.maximum = statistics.maximum(index);
    if (!inputs.steps.empty()) {
      band.mean_after_steps = scan.statistics_after_steps.mean(index);
      band.deviation_after_steps = scan.statistics_after_steps.deviation(index);
    }
    if (band.deviation > 0 && band.deviation_after_steps == 0) {
      log::warning(fmt::format("preprocessing turns every value of band {}, which runs from {:g} to {:g}, into {:g}",
                               band.number, band.minimum, band.maximum, band.mean_after_steps),
                   "check dataset.images.preprocess against the images' units");
    }
    if (band.deviation == 0) {
      log::warning(fmt::format("band {} is {:g} in every valid training pixel, so the network is fed zero for it",
                               band.number, band.mean),
                   "leave it out with images.bands");
    }
  }
}

// The arguments are those of open_set().
Dataset survey(const DatasetSettings& settings, const std::optional<InputDescription>& inputs,
               const imagery::ClassTable* scored, const std::string& purpose) {
  const bool is_training = scored == nullptr;
  OpenedSet set = open_set(settings, inputs, scored, purpose);
  if (is_training) set.inputs.pixel_size = pixel_size_of(set, settings, inputs.has_value());
  const std::unique_ptr<Census> census = settings.task->census(set.reading);
  UnfamiliarScenes unfamiliar(set.inputs, settings.images_section);
  const bool looks = inputs && !(is_training && settings.is_resumed);
  Scan scan = scan_set(set, settings, census.get(), inputs ? imagery::PreprocessingSteps() : set.inputs.steps,
                       looks ? &unfamiliar : nullptr, purpose);
  const LabelFindings found = census ? census->finish() : LabelFindings{settings.task, {}, {scan.statistics.count()}};
  set.look_up(found.classes);
  if (found.counted_too_many) std::ranges::for_each(scan.scenes, uncover_unlabelled);
  Dataset dataset{std::move(scan.scenes), found.classes, set.inputs, found.class_pixels, found.task};
  check_pixels(dataset, scan, settings.labels.aoi, purpose);
  if (inputs) {
    unfamiliar.warn(purpose, is_training);
  } else {
    record_statistics(scan, dataset.inputs);
    set_preprocessing(settings.preprocessing.value(), dataset.inputs);
  }
  if (is_training) set.cache->expect_revisits();
  if (is_training && census) census->check_learnable(found);
  return dataset;
}

}  // namespace

Dataset survey_training_data(const DatasetSettings& settings, std::optional<InputDescription> inputs) {
  // These keys describe the files at hand, so a model that is trained further takes them on.
  const imagery::ImageSettings& given = settings.images;
  if (inputs && given.validity.nodata_value != imagery::NodataValue())
    inputs->validity.nodata_value = given.validity.nodata_value;
  if (inputs && given.reading.expand_palette) inputs->reading.expand_palette = given.reading.expand_palette;
  return survey(settings, inputs, nullptr, "training");
}

Dataset survey_scoring_data(const DatasetSettings& settings, const InputDescription& inputs,
                            const imagery::ClassTable& classes, const std::string& purpose) {
  return survey(settings, inputs, &classes, purpose);
}

std::vector<LabelledScene> open_without_survey(const DatasetSettings& settings, const InputDescription& inputs,
                                               const imagery::ClassTable& classes, const std::string& purpose) {
  const OpenedSet set = open_set(settings, inputs, purpose == "training" ? nullptr : &classes, purpose);
  if (purpose == "training") set.cache->expect_revisits();
  set.look_up(classes);
  std::vector<LabelledScene> scenes;
  for (const OpenedScene& scene : set.scenes)
    scenes.push_back({scene.image, scene.labels, scene.image->size(), Coverage()});
  return scenes;
}

}  // namespace delta::ml
