#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/progress.h"
#include "base/wording.h"
#include "imagery/band_statistics.h"
#include "imagery/labels.h"
#include "imagery/pairing.h"
#include "imagery/raster.h"
#include "imagery/scene.h"
#include "ml/data/dataset.h"
#include "ml/data/label_census.h"

namespace delta::ml {
namespace {

using imagery::Alpha;
using imagery::ClassTable;
using imagery::FilePair;
using imagery::LabelEncoding;
using imagery::RasterCache;
using imagery::RasterInfo;
using imagery::Scene;
using imagery::Window;

// Training returns to every block in each epoch; scoring passes over them once.
constexpr int64_t kTrainingCacheBytes = int64_t{1} << 30;
constexpr int64_t kScoringCacheBytes = 128 << 20;
constexpr imagery::Size kSurveyWindow{4 * Coverage::kCellSide, 16 * Coverage::kCellSide};

std::vector<FilePair> find_pairs(const DatasetSettings& settings, const std::string& purpose) {
  if (settings.images.selection.empty() || settings.labels.selection.empty()) {
    throw Error(fmt::format("no {} {} are named", purpose, settings.images.selection.empty() ? "images" : "labels"),
                "name both images and labels in the config, or with --image and --label");
  }
  imagery::FoundFiles images = find_files(settings.images.selection);
  return pair_files(std::move(images), find_files(settings.labels.selection), settings.labels.pair_by,
                    settings.labels.unpaired);
}

std::vector<RasterInfo> read_infos(const std::vector<FilePair>& pairs, std::filesystem::path FilePair::*file,
                                   RasterInfo (*read)(const std::filesystem::path&)) {
  std::vector<RasterInfo> infos;
  for (const FilePair& pair : pairs) {
    throw_if_interrupted();
    infos.push_back(read(pair.*file));
  }
  return infos;
}

Alpha decide_alpha(Alpha setting, const std::vector<RasterInfo>& files, const std::shared_ptr<RasterCache>& cache) {
  if (setting != Alpha::automatic) return setting;
  const Alpha alpha = judge_alpha(files, cache);
  if (alpha == Alpha::mask) log::note("The alpha band looks like a mask and is used as one [images.alpha]");
  if (alpha == Alpha::data) log::note("The band tagged as alpha looks like imagery and is used as such [images.alpha]");
  return alpha;
}

// Empty unless the file has a band of each name.
std::vector<int> find_named_bands(const RasterInfo& info, const std::vector<InputBand>& bands) {
  std::vector<int> indices;
  for (const InputBand& band : bands) {
    const std::optional<int> index = find_band(info, band.name);
    if (!index) return {};
    indices.push_back(*index);
  }
  return indices;
}

bool has_band_names(const RasterInfo& file) { return !file.bands[0].name.empty(); }

// Names are kept if they tell the bands apart. A file that shares none of them drops them, since many programs fill
// them with the file's own name.
std::vector<InputBand> name_bands(const std::vector<RasterInfo>& files, const RasterInfo& first,
                                  const std::vector<int>& chosen) {
  std::vector<InputBand> bands;
  for (const int index : chosen) bands.push_back({.number = index + 1, .name = first.bands[index].name});
  bool names_hold = find_named_bands(first, bands) == chosen;
  for (const RasterInfo& file : files) {
    if (!names_hold || !has_band_names(file) || !find_named_bands(file, bands).empty()) continue;
    const auto is_there = [&](const InputBand& band) { return find_band(file, band.name).has_value(); };
    if (std::ranges::any_of(bands, is_there)) {
      throw Error(fmt::format("'{}' has a band '{}', but '{}' has none", first.path.string(),
                              std::ranges::find_if_not(bands, is_there)->name, file.path.string()),
                  "choose the bands that all images have, with images.bands");
    }
    log::note(fmt::format("'{}' and '{}' name their bands differently, so bands are taken in order",
                          first.path.string(), file.path.string()));
    names_hold = false;
  }
  for (InputBand& band : bands) {
    if (!names_hold) band.name.clear();
  }
  return bands;
}

void warn_of_mixed_units(const std::vector<RasterInfo>& files) {
  const auto units_of = [](const RasterInfo& file) {
    const imagery::BandInfo& band = file.bands[0];
    if (band.scale != 1 || band.type >= imagery::PixelType::float32) return "fractions";
    return band.type <= imagery::PixelType::int8 ? "bytes" : "larger whole numbers";
  };
  for (const RasterInfo& file : files) {
    if (std::string_view(units_of(file)) == units_of(files[0])) continue;
    return log::warning(
        fmt::format("'{}' holds {}, but '{}' holds {}", files[0].path.string(), units_of(files[0]), file.path.string(),
                    units_of(file)),
        "check that the images are in the same units; a scale and offset that a file declares are applied");
  }
}

double median_pixel_size(const std::vector<RasterInfo>& files) {
  std::vector<double> sizes;
  for (const RasterInfo& file : files) {
    if (file.georeference.pixel_size > 0) sizes.push_back(file.georeference.pixel_size);
  }
  std::sort(sizes.begin(), sizes.end());
  return sizes.empty() ? 0 : sizes[sizes.size() / 2];
}

// Fills in all of `inputs` but the statistics.
std::vector<Scene> open_training_images(const std::vector<FilePair>& pairs, const imagery::ImageSettings& settings,
                                        const std::shared_ptr<RasterCache>& cache, InputDescription& inputs) {
  std::vector<RasterInfo> files = read_infos(pairs, &FilePair::image, imagery::read_raster_info);
  inputs.validity = settings.validity;
  const Alpha alpha = inputs.validity.alpha = decide_alpha(settings.validity.alpha, files, cache);
  const auto named = std::ranges::find_if(files, has_band_names);
  const RasterInfo first = named != files.end() ? *named : files[0];
  inputs.file_bands = count_data_bands(first, alpha);
  inputs.bands = name_bands(files, first, choose_bands(first, settings.bands, alpha));
  warn_of_mixed_units(files);
  inputs.pixel_size = median_pixel_size(files);

  std::vector<Scene> scenes;
  for (RasterInfo& file : files) {
    std::vector<int> bands = find_named_bands(file, inputs.bands);
    if (bands.empty() && count_data_bands(file, alpha) != inputs.file_bands) {
      throw Error(fmt::format("'{}' has {}, but '{}' has {}", file.path.string(),
                              count_of(count_data_bands(file, alpha), "band"), first.path.string(), inputs.file_bands),
                  "all training images need the same bands");
    }
    if (bands.empty()) bands = choose_bands(file, settings.bands, alpha);
    scenes.emplace_back(std::move(file), std::move(bands), inputs.validity, cache);
  }
  return scenes;
}

bool any_palette(const std::vector<RasterInfo>& files) {
  return std::any_of(files.begin(), files.end(), [](const RasterInfo& file) { return !file.palette.empty(); });
}

bool any_label_color(const auto& classes) {
  return std::any_of(classes.begin(), classes.end(), [](const auto& entry) { return entry.label_color.has_value(); });
}

LabelEncoding training_encoding(const DatasetSettings& settings, const std::vector<RasterInfo>& files,
                                const ClassTable& declared) {
  LabelEncoding encoding = settings.labels.encoding;
  if (encoding == LabelEncoding::automatic) {
    encoding = any_label_color(settings.classes) && any_palette(files) ? LabelEncoding::color : choose_encoding(files);
    if (encoding == LabelEncoding::color) log::note("The labels are read as colours [labels.encoding]");
  }
  if (encoding == LabelEncoding::color && !declared.empty() && !any_label_color(declared)) {
    throw Error("the labels are read as colours, but dataset.classes gives no colours",
                "give each class its label_color, or set labels.encoding: index");
  }
  return encoding;
}

// Palette masks are read as they were in training, as a few of them may not show what a whole set did.
LabelEncoding scoring_encoding(LabelEncoding setting, const std::vector<RasterInfo>& files, const ClassTable& classes) {
  if (setting != LabelEncoding::automatic) return setting;
  const bool rgb =
      std::any_of(files.begin(), files.end(), [](const RasterInfo& file) { return file.bands.size() >= 3; });
  return rgb || (any_label_color(classes) && any_palette(files)) ? LabelEncoding::color : LabelEncoding::index;
}

// The one pass over all pixels.
class Survey {
 public:
  Survey(const imagery::LabelSettings& settings, const ClassTable& declared, LabelEncoding encoding, int bands,
         std::string purpose)
      : settings_(settings),
        encoding_(encoding),
        purpose_(std::move(purpose)),
        census_(declared, encoding, settings),
        statistics_(bands) {}

  // Gives all of a dataset but its inputs.
  Dataset run(std::vector<Scene> images, std::vector<RasterInfo> label_files,
              const std::shared_ptr<RasterCache>& cache) {
    double megapixels = 0;
    for (size_t index = 0; index < images.size(); ++index) {
      check_alignment(images[index].info(), label_files[index], settings_.size_mismatch);
      megapixels += static_cast<double>(images[index].size().area()) / 1e6;
    }
    Progress progress(fmt::format("checking the {} data", purpose_), megapixels, "Mpx");
    const imagery::ClassLookup declared(census_.classes(), encoding_, settings_.ignore);
    std::vector<std::shared_ptr<imagery::LabelRaster>> labels;
    Dataset dataset;
    for (size_t index = 0; index < images.size(); ++index) {
      labels.push_back(std::make_shared<imagery::LabelRaster>(std::move(label_files[index]), encoding_,
                                                              settings_.nodata_value, declared, cache));
      const auto image = std::make_shared<const Scene>(std::move(images[index]));
      dataset.scenes.push_back({image, labels.back(), image->size(), scan(*image, *labels.back(), progress)});
    }
    dataset.classes = census_.classes();
    dataset.class_pixels = census_.class_pixels();
    for (const auto& raster : labels) raster->set_lookup({dataset.classes, encoding_, settings_.ignore});
    report(dataset);
    return dataset;
  }

  const imagery::BandStatistics& statistics() const { return statistics_; }

 private:
  Coverage scan(const Scene& image, const imagery::LabelRaster& labels, Progress& progress) {
    Coverage coverage(image.size());
    imagery::CollarDetector collar(image);
    for (const Window& window : cut_into_windows(whole(image.size()), kSurveyWindow)) {
      throw_if_interrupted();
      progress.advance(static_cast<double>(window.area()) / 1e6);
      if (image.surely_invalid(window)) continue;
      image.read(window, pixels_);
      statistics_.add(pixels_);
      collar.add(pixels_);
      not_finite_ += pixels_.not_finite;
      labels.read_codes(window, codes_);
      census_.add(codes_, pixels_.valid);
      coverage.record(window, pixels_.valid);
    }
    census_.end_file(labels.path());
    if (collar.found()) collared_.push_back(image.path());
    return coverage;
  }

  void report(const Dataset& dataset) const {
    census_.report();
    const LabelledScene& first = dataset.scenes.front();
    if (statistics_.count() == 0) {
      throw Error(
          fmt::format("every pixel of the {} images, such as '{}', is nodata", purpose_, first.image->path().string()),
          "check the files' nodata value and masks; images.nodata_value and images.alpha override them");
    }
    if (dataset.labelled_pixels() == 0) {
      throw Error(fmt::format("the {} labels, such as '{}', give no class to any valid pixel", purpose_,
                              first.labels->path().string()),
                  "check labels.ignore, dataset.classes and the labels' nodata value (labels.nodata_value)");
    }
    if (not_finite_ > 0) {
      log::note(fmt::format("Masked {} with NaN or infinite values", count_of(not_finite_, purpose_ + " pixel")));
    }
    if (!collared_.empty()) {
      log::warning(fmt::format("found corners of zeros that are not declared as nodata in {}, such as '{}'",
                               count_of(std::ssize(collared_), "image"), collared_.front().string()),
                   "if they lie outside the footprint, set images.nodata_value: 0; if they are real, set it to none");
    }
  }

  const imagery::LabelSettings& settings_;
  LabelEncoding encoding_;
  std::string purpose_;
  LabelCensus census_;
  imagery::BandStatistics statistics_;
  int64_t not_finite_ = 0;
  std::vector<std::filesystem::path> collared_;
  imagery::Pixels pixels_;
  std::vector<imagery::LabelCode> codes_;
};

void record_statistics(const imagery::BandStatistics& statistics, const Scene& example, InputDescription& inputs) {
  for (int index = 0; index < example.band_count(); ++index) {
    InputBand& band = inputs.bands[index];
    band.mean = statistics.mean(index);
    band.deviation = statistics.deviation(index);
    band.minimum = statistics.minimum(index);
    band.maximum = statistics.maximum(index);
    if (band.deviation == 0) {
      log::warning(fmt::format("band {} is {:g} in every valid training pixel, so the network is fed zero for it",
                               band.number, band.mean),
                   "leave it out with images.bands");
    }
    const long double nodata =
        nodata_of(example.info().bands[band.number - 1], inputs.validity.nodata_value).value_or(0);
    // Zero is also a dark pixel, and a byte's 255 a bright one; -9999 is neither.
    if ((nodata < 0 && band.minimum == nodata) || (nodata > UINT8_MAX && band.maximum == nodata)) {
      log::warning(fmt::format("band {} holds the nodata value {:g} in pixels that other bands make valid", band.number,
                               static_cast<double>(nodata)),
                   "to leave such pixels out, set images.nodata_rule: any");
    }
  }
}

void check_training_classes(const Dataset& dataset) {
  if (dataset.classes.size() < 2) {
    throw Error(fmt::format("the labels have only one class ({}), and a map needs two", dataset.classes[0].name),
                "label some background too; if the background is the labels' nodata value, set labels.nodata_value: "
                "none or declare it in dataset.classes");
  }
  for (size_t index = 0; index < dataset.classes.size(); ++index) {
    if (dataset.class_pixels[index] > 0) continue;
    log::warning(
        fmt::format("no training pixel is labelled '{}', so the model cannot learn it", dataset.classes[index].name));
  }
}

}  // namespace

int64_t Dataset::labelled_pixels() const {
  return std::accumulate(class_pixels.begin(), class_pixels.end(), int64_t{0});
}

Dataset survey_training_data(const DatasetSettings& settings) {
  const ClassTable declared = imagery::make_class_table(settings.classes);
  const std::vector<FilePair> pairs = find_pairs(settings, "training");
  const auto cache = std::make_shared<RasterCache>(
      settings.cache_bytes.value_or(std::min(kTrainingCacheBytes, available_memory() / 4)));
  InputDescription inputs;
  std::vector<Scene> images = open_training_images(pairs, settings.images, cache, inputs);
  std::vector<RasterInfo> labels = read_infos(pairs, &FilePair::labels, imagery::read_label_info);

  Survey survey(settings.labels, declared, training_encoding(settings, labels, declared), images[0].band_count(),
                "training");
  Dataset dataset = survey.run(std::move(images), std::move(labels), cache);
  record_statistics(survey.statistics(), *dataset.scenes[0].image, inputs);
  dataset.inputs = std::move(inputs);
  check_training_classes(dataset);
  return dataset;
}

Dataset survey_scoring_data(const DatasetSettings& settings, const InputDescription& inputs, const ClassTable& classes,
                            const std::string& purpose) {
  const std::vector<FilePair> pairs = find_pairs(settings, purpose);
  const auto cache = std::make_shared<RasterCache>(kScoringCacheBytes);
  std::vector<Scene> images;
  for (const FilePair& pair : pairs) images.push_back(open_for_model(pair.image, inputs, cache));
  std::vector<RasterInfo> labels = read_infos(pairs, &FilePair::labels, imagery::read_label_info);

  Survey survey(settings.labels, classes, scoring_encoding(settings.labels.encoding, labels, classes),
                images[0].band_count(), purpose);
  Dataset dataset = survey.run(std::move(images), std::move(labels), cache);
  dataset.inputs = inputs;
  warn_if_out_of_range(inputs, survey.statistics(), fmt::format("the {} images", purpose));
  warn_if_unlike_training(inputs, *dataset.scenes[0].image);
  return dataset;
}

}  // namespace delta::ml
