#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/shared_work.h"
#include "base/system/machine.h"
#include "base/wording.h"
#include "imagery/gdal/locations.h"
#include "imagery/labels/labels.h"
#include "imagery/rasters/raster_cache.h"
#include "imagery/scenes/band_statistics.h"
#include "imagery/scenes/pixel_size.h"
#include "imagery/scenes/scene.h"
#include "imagery/search/pairing.h"
#include "imagery/search/scene_search.h"
#include "ml/data/dataset.h"
#include "ml/survey/opening.h"
#include "ml/survey/pixel_sizes.h"
#include "ml/survey/quantity_census.h"
#include "ml/survey/training_images.h"
#include "ml/tasks/class_census.h"

namespace delta::ml {
namespace {

using imagery::ClassTable;
using imagery::Pairing;
using imagery::RasterCache;
using imagery::Scene;
using imagery::Window;

// Training returns to every block in each epoch; scoring passes over them once.
constexpr int64_t kTrainingCacheBytes = int64_t{1} << 30;
constexpr int64_t kScoringCacheBytes = 128 << 20;
constexpr int64_t kSurveyBytes = 128 << 20;  // for the windows that are read at a time
// Stored runs depend on it, through their fingerprints of the data.
constexpr imagery::Size kSurveyWindow{4 * Coverage::kCellSide, 16 * Coverage::kCellSide};
// Of unlabelled ground, about so much is read for the bands' statistics.
constexpr double kSampledMegapixels = 16;

// `known` is null unless the images are for a model that has its inputs.
imagery::FoundFiles find_images(const DatasetSettings& settings, const InputDescription* known,
                                const std::string& purpose) {
  imagery::ImageSettings images = known != nullptr ? for_model(settings.images, *known) : settings.images;
  if (known == nullptr && settings.for_foreign_weights) images.trained.calibration = imagery::Calibration::none;
  // Training teaches a model the size of its images' pixels.
  if (purpose == "training") images.trained_pixel_size = 0;
  return find_scenes(images, settings.labels.selection, imagery::Joining::neighbours);
}

Pairing find_pairs(const DatasetSettings& settings, const InputDescription* known, const std::string& purpose) {
  if (settings.images.selection.empty() || settings.labels.selection.empty()) {
    throw Error(fmt::format("no {} {} are named", purpose, settings.images.selection.empty() ? "images" : "labels"),
                "name both images and labels in the config, or with --image and --label");
  }
  return pair_with_labels(find_images(settings, known, purpose), settings.labels);
}

std::vector<std::optional<Scene>> open_all_for_model(const Pairing& files, const DatasetSettings& settings,
                                                     InputDescription inputs,
                                                     const std::shared_ptr<RasterCache>& cache) {
  inputs.validity.nodata_value = settings.own_nodata.value_or(inputs.validity.nodata_value);
  std::vector<std::optional<Scene>> images;
  for (const imagery::FoundFile& file : files.images) {
    throw_if_interrupted();
    std::optional<Scene>& image = images.emplace_back();
    survives(settings.on_fault, [&] { image = open_for_model(file.read_info(), inputs, cache); });
  }
  return images;
}

// The one pass over the pixels.
class Survey {
 public:
  Survey(const imagery::LabelSettings& settings, Labelling labelling, std::string purpose)
      : settings_(settings),
        labelling_(std::move(labelling)),
        purpose_(std::move(purpose)),
        census_(labelling_.declared, labelling_.encoding, settings, labelling_.names),
        statistics_(labelling_.scenes[0].image->band_count()),
        statistics_after_steps_(statistics_.band_count()) {}

  void also_measure_after(const imagery::PreprocessingSteps& steps) {
    if (steps.empty()) return;
    stepping_ = {.bands = std::vector<InputBand>(statistics_.band_count()), .steps = steps, .standardised = false};
  }

  // Gives all of a dataset but its inputs.
  Dataset run(const DatasetSettings& settings) {
    double megapixels = 0;
    for (const auto& entry : labelling_.scenes) megapixels += static_cast<double>(entry.image->size().area()) / 1e6;
    sampled_share_ = settings.surveys_all_ground ? 1 : std::min(1.0, kSampledMegapixels / megapixels);
    Progress progress(fmt::format("checking the {} data", purpose_), megapixels, "Mpx");
    Dataset dataset{.task = labelling_.task};
    for (const Labelling::Entry& entry : labelling_.scenes) {
      LabelledScene scene{entry.image, entry.labels, entry.image->size(), Coverage(entry.image->size())};
      if (survives(settings.on_fault, [&] { scan(scene, entry.area, progress); }))
        dataset.scenes.push_back(std::move(scene));
    }
    if (dataset.scenes.empty()) throw no_usable_image();
    of_quantity() ? take_quantity(dataset) : take_classes(dataset);
    report(dataset);
    return dataset;
  }

  const imagery::BandStatistics& statistics() const { return statistics_; }
  const imagery::BandStatistics& statistics_after_steps() const { return statistics_after_steps_; }

 private:
  struct Part {
    Window window;
    bool is_read = false;  // whether it has labels or not
    imagery::Pixels pixels;
    std::vector<imagery::LabelCode> codes;
  };

  bool of_quantity() const { return labelling_.task->units() != nullptr; }

  void take_classes(Dataset& dataset) {
    const bool covers_too_much = census_.drop_ignore_codes();
    dataset.classes = census_.classes();
    dataset.class_pixels = dataset.scenes[0].labels ? census_.class_pixels() : std::vector{statistics_.count()};
    for (const auto& entry : labelling_.scenes) {
      if (entry.labels) entry.labels->set_lookup({dataset.classes, labelling_.encoding, settings_.ignore});
    }
    if (covers_too_much) std::ranges::for_each(dataset.scenes, &LabelledScene::uncover_unlabelled);
  }

  void take_quantity(Dataset& dataset) const {
    if (settings_.nodata_value.source != imagery::NodataValue::Source::none) values_.check_for_fill();
    dataset.task = quantity_task(values_.quantity(labelling_.task->units()->name));
    dataset.class_pixels = {values_.pixels()};
    for (const auto& entry : labelling_.scenes) entry.labels->set_lookup(imagery::ClassLookup::of_quantity());
  }

  // Reads as many windows at a time as there are threads, and gives them to `use` in their order.
  template <class Use>
  void read_parts(LabelledScene& scene, const std::optional<imagery::AreaOnGrid>& area, Progress& progress, Use use) {
    const int64_t part_bytes = kSurveyWindow.area() * (scene.image->band_count() * int64_t{sizeof(float)} +
                                                       int64_t{sizeof(imagery::LabelCode)});
    parts_.resize(std::clamp<int64_t>(kSurveyBytes / part_bytes, 1, sharing_threads()));
    size_t waiting = 0;
    const auto read_waiting = [&] {
      share_out(static_cast<int64_t>(waiting), [&](int64_t index) { read_part(scene, parts_[index]); });
      for (Part& part : std::span(parts_).first(std::exchange(waiting, 0))) {
        scene.is_sampled = scene.is_sampled || !part.is_read;
        if (part.is_read) use(part.pixels, part.codes);
      }
    };
    for (const Window& window : cut_into_windows(whole(scene.size), kSurveyWindow)) {
      throw_if_interrupted();
      progress.advance(static_cast<double>(window.area()) / 1e6);
      if ((area && !area->touches(window)) || scene.image->surely_invalid(window)) continue;
      const bool is_in_sample = !scene.labels || takes_next_window();
      if (!is_in_sample && scene.labels->surely_unlabelled(window)) {
        scene.is_sampled = true;
        continue;
      }
      parts_[waiting].window = window;
      parts_[waiting].is_read = is_in_sample;
      if (++waiting == parts_.size()) read_waiting();
    }
    read_waiting();
  }

  // Steps of the golden section spread evenly, however many windows a row has.
  bool takes_next_window() {
    constexpr double kGoldenSection = 0.6180339887498949;
    return std::fmod(static_cast<double>(windows_++) * kGoldenSection, 1) < sampled_share_;
  }

  void read_part(const LabelledScene& scene, Part& part) const {
    if (scene.labels) scene.labels->read_codes(part.window, part.codes);
    const auto is_label = [&](imagery::LabelCode code) {
      return code != imagery::kNoCode && std::ranges::count(settings_.ignore, code) == 0;
    };
    part.is_read = part.is_read || std::ranges::any_of(part.codes, is_label);
    if (part.is_read) scene.image->read(part.window, part.pixels);
  }

  void scan(LabelledScene& scene, const std::optional<imagery::AreaOnGrid>& area, Progress& progress) {
    const imagery::Labels* labels = scene.labels.get();
    read_parts(scene, area, progress, [&](imagery::Pixels& pixels, std::vector<imagery::LabelCode>& codes) {
      const Window& window = pixels.window;
      if (area) keep_inside(*area, pixels);
      const bool has_imagery = std::ranges::any_of(pixels.valid, std::identity());
      if (has_imagery) scene.content.add(std::array{window.row, window.column}).add(pixels.values).add(pixels.valid);
      statistics_.add(pixels);
      not_finite_ += pixels.not_finite;
      if (stepping_) {
        preprocess_steps(*stepping_, pixels.values, pixels.valid);
        statistics_after_steps_.add(pixels);
      }
      if (labels != nullptr) {
        of_quantity() ? values_.add(codes, pixels.valid, *labels) : census_.add(codes, pixels.valid, window.columns);
        if (has_imagery) scene.content.add(codes);
      }
      scene.coverage.record(window, pixels.valid);
    });
    if (labels != nullptr) census_.end_scene(*labels);
  }

  void keep_inside(const imagery::AreaOnGrid& area, imagery::Pixels& pixels) {
    area.mask(pixels.window, inside_);
    for (size_t pixel = 0; pixel < inside_.size(); ++pixel) pixels.valid[pixel] &= inside_[pixel];
  }

  void report(const Dataset& dataset) const {
    census_.report();
    const LabelledScene& first = dataset.scenes.front();
    if (statistics_.count() == 0 && !settings_.aoi.empty()) {
      throw Error(fmt::format("the area of interest '{}' holds no valid pixel of the {} images, such as '{}'",
                              imagery::public_name(settings_.aoi).string(), purpose_, first.image->path().string()),
                  "lay it over the images in a GIS, and check labels.aoi");
    }
    if (statistics_.count() == 0) {
      throw Error(
          fmt::format("every pixel of the {} images, such as '{}', is nodata", purpose_, first.image->path().string()),
          "check the files' nodata value and masks; images.nodata_value and images.alpha override them");
    }
    if (dataset.labelled_pixels() == 0) {
      throw Error(fmt::format("the {} labels, such as '{}', give no {} to any valid pixel", purpose_,
                              first.labels->path().string(), of_quantity() ? "value" : "class"),
                  "check labels.ignore, dataset.classes and the labels' nodata value (labels.nodata_value)");
    }
    if (not_finite_ > 0) {
      log::note(fmt::format("Masked {} with NaN or infinite values", count_of(not_finite_, purpose_ + " pixel")));
    }
  }

  const imagery::LabelSettings& settings_;
  Labelling labelling_;
  std::string purpose_;
  LabelCensus census_;
  QuantityCensus values_;
  imagery::BandStatistics statistics_;
  imagery::BandStatistics statistics_after_steps_;
  std::optional<InputDescription> stepping_;
  int64_t not_finite_ = 0;
  double sampled_share_ = 1;
  int64_t windows_ = 0;
  std::vector<Part> parts_;
  std::vector<uint8_t> inside_;
};

void record_statistics(const Survey& survey, const Scene& example, InputDescription& inputs) {
  const imagery::BandStatistics& statistics = survey.statistics();
  for (int index = 0; index < example.band_count(); ++index) {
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
      band.mean_after_steps = survey.statistics_after_steps().mean(index);
      band.deviation_after_steps = survey.statistics_after_steps().deviation(index);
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

// A model that is trained further keeps its size, unless the new images' is far from it.
void record_pixel_size(const Labelling& labelling, const DatasetSettings& settings, bool is_known,
                       InputDescription& inputs) {
  std::vector<const imagery::RasterInfo*> images;
  for (const Labelling::Entry& entry : labelling.scenes) images.push_back(&entry.image->info());
  imagery::ImageSettings taken = settings.images;
  if (settings.is_resumed) taken.reading.pixel_size = imagery::kOwnPixelSize;
  const double size = training_pixel_size(images, taken);
  const auto has_size = [](const imagery::RasterInfo* image) { return image->georeference.pixel_size > 0; };
  const bool is_mixed = size == 0 && std::ranges::any_of(images, has_size);
  const bool is_other = size > 0 && inputs.pixel_size > 0 && imagery::are_far_apart(size, inputs.pixel_size);
  if (!is_known || is_mixed || (is_other && !settings.is_resumed)) inputs.pixel_size = size;
}

// These keys describe the files at hand, which a model that is trained further has to keep.
InputDescription with_given_reading(InputDescription inputs, const imagery::ImageSettings& given) {
  if (given.validity.nodata_value != imagery::NodataValue()) inputs.validity.nodata_value = given.validity.nodata_value;
  if (given.reading.expand_palette) inputs.reading.expand_palette = given.reading.expand_palette;
  return inputs;
}

void check_training_classes(const Dataset& dataset) {
  if (dataset.classes.size() < 2) {
    throw Error(fmt::format("the labels have only one class ({}), and a map needs two", dataset.classes[0].name),
                "label some background too; if it is the labels' nodata value, set labels.nodata_value: none or "
                "declare it in dataset.classes; if it is the ground between features, set labels.background: 0");
  }
  for (size_t index = 0; index < dataset.classes.size(); ++index) {
    if (dataset.class_pixels[index] > 0) continue;
    log::warning(
        fmt::format("no training pixel is labelled '{}', so the model cannot learn it", dataset.classes[index].name));
  }
}

// Whole numbers, such as heights in metres, read as classes too.
void note_if_like_quantity(const ClassTable& found) {
  constexpr int64_t kFewestValues = 20;
  const int64_t count = std::ssize(found);
  if (count < kFewestValues || found[0].label_color || found.back().value - found[0].value > 2 * count) return;
  log::note(
      fmt::format("The labels' {} values are taken as classes; if they measure something, add --quantity NAME "
                  "[dataset.quantity]",
                  count));
}

void check_training_quantity(const Units& quantity) {
  if (quantity.minimum < quantity.maximum) return;
  throw Error(fmt::format("the labels are {:g} in every labelled pixel, so there is nothing to learn", quantity.mean),
              "check the labels' nodata value (labels.nodata_value), or their field (labels.field)");
}

InputDescription new_inputs(const DatasetSettings& settings) {
  if (!settings.preprocessing) throw no_default_scale();
  return {.steps = settings.preprocessing->steps,
          .standardised = settings.preprocessing->standardised,
          .fill = settings.for_foreign_weights ? Fill::nodata : Fill::mean,
          .raw_values = settings.for_foreign_weights};
}

std::shared_ptr<RasterCache> make_cache(const DatasetSettings& settings, const std::string& purpose) {
  return std::make_shared<RasterCache>(
      purpose != "training" ? kScoringCacheBytes
                            : settings.cache_bytes.value_or(std::min(kTrainingCacheBytes, available_memory() / 4)));
}

// With `known` inputs the images are opened as for that model, and otherwise they decide the inputs.
Dataset survey_for_training(const DatasetSettings& settings, const Pairing& files, const InputDescription* known,
                            const std::string& purpose) {
  const auto cache = make_cache(settings, purpose);
  InputDescription inputs = known != nullptr ? *known : new_inputs(settings);
  if (known != nullptr && purpose == "training") inputs = with_given_reading(std::move(inputs), settings.images);
  std::vector<std::optional<Scene>> images =
      known != nullptr ? open_all_for_model(files, settings, inputs, cache)
                       : open_training_images(files.images, settings.images, cache, inputs, settings.on_fault);
  Labelling labelling = label_images(std::move(images), files, settings, nullptr, cache);
  if (purpose == "training") record_pixel_size(labelling, settings, known != nullptr, inputs);
  Survey survey(settings.labels, std::move(labelling), purpose);
  if (known == nullptr) survey.also_measure_after(inputs.steps);
  Dataset dataset = survey.run(settings);
  if (purpose == "training") cache->expect_revisits();
  if (known == nullptr) {
    record_statistics(survey, *dataset.scenes[0].image, inputs);
    set_preprocessing(settings.preprocessing.value(), inputs);
  } else {
    warn_if_out_of_range(inputs, survey.statistics(), fmt::format("the {} images", purpose));
  }
  dataset.inputs = std::move(inputs);
  dataset.interleaved_blocks = settings.interleaved_blocks;
  if (dataset.task->units() != nullptr) {
    check_training_quantity(*dataset.task->units());
  } else if (!files.labels.empty()) {
    check_training_classes(dataset);
    if (settings.classes.empty() && !files.are_vectors) note_if_like_quantity(dataset.classes);
  }
  return dataset;
}

}  // namespace

Dataset survey_training_data(const DatasetSettings& settings) {
  return survey_for_training(settings, find_pairs(settings, nullptr, "training"), nullptr, "training");
}

Dataset survey_training_data(const DatasetSettings& settings, const InputDescription& inputs) {
  return survey_for_training(settings, find_pairs(settings, &inputs, "training"), &inputs, "training");
}

Dataset survey_unlabelled_data(const DatasetSettings& settings) {
  return survey_for_training(settings, {find_images(settings, nullptr, "training").files}, nullptr, "training");
}

Dataset survey_unlabelled_data(const DatasetSettings& settings, const InputDescription& inputs,
                               const std::string& purpose) {
  return survey_for_training(settings, {find_images(settings, &inputs, purpose).files}, &inputs, purpose);
}

std::vector<LabelledScene> open_without_survey(const DatasetSettings& settings, const InputDescription& inputs,
                                               const ClassTable& classes, const std::string& purpose) {
  const bool has_labels = settings.task->uses_labels;
  const Pairing files =
      has_labels ? find_pairs(settings, &inputs, purpose) : Pairing{find_images(settings, &inputs, purpose).files};
  const auto cache = make_cache(settings, purpose);
  const Labelling labelling = label_images(open_all_for_model(files, settings, inputs, cache), files, settings,
                                           purpose == "training" || !has_labels ? nullptr : &classes, cache);
  if (purpose == "training") cache->expect_revisits();
  std::vector<LabelledScene> scenes;
  for (const Labelling::Entry& entry : labelling.scenes) {
    scenes.push_back({entry.image, entry.labels, entry.image->size(), Coverage()});
    if (!entry.labels) continue;
    entry.labels->set_lookup(classes.empty()
                                 ? imagery::ClassLookup::of_quantity()
                                 : imagery::ClassLookup(classes, labelling.encoding, settings.labels.ignore));
  }
  return scenes;
}

Dataset survey_scoring_data(const DatasetSettings& settings, const InputDescription& inputs, const ClassTable& classes,
                            const std::string& purpose) {
  const Pairing files = find_pairs(settings, &inputs, purpose);
  const auto cache = make_cache(settings, purpose);
  std::vector<std::optional<Scene>> images = open_all_for_model(files, settings, inputs, cache);
  Survey survey(settings.labels, label_images(std::move(images), files, settings, &classes, cache), purpose);
  Dataset dataset = survey.run(settings);
  dataset.inputs = inputs;
  warn_if_out_of_range(inputs, survey.statistics(), fmt::format("the {} images", purpose));
  return dataset;
}

}  // namespace delta::ml
