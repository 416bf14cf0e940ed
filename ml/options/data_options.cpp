#include "ml/options/data_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/wording.h"
#include "config/json_schema.h"
#include "imagery/search/image_reading.h"
#include "ml/options/file_options.h"
#include "ml/options/label_options.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;
using config::Value;

const Option<Value> kOwnPreprocess(preprocessing_type(),
                                   {.key = "preprocess",
                                    .help = "Steps that turn the files' values into the classes'; as for images."});

const Option<int64_t> kCacheSize(
    config::byte_size(),
    {.key = "io.cache.size",
     .help = "Memory for decoded training data; 1 GiB, or a quarter of what is free if that is less, when unset."});

const Option<int64_t> kInterleavedBlocks(
    config::integer(1, 1024), {.key = "io.interleave_blocks",
                               .default_value = 16,
                               .help = "How much ground's chunks are mixed at a time, in blocks of 256 x 256 pixels. "
                                       "Tiles are always mixed over the whole set."});

std::vector<int64_t> class_values(const Config& config) {
  std::vector<int64_t> values;
  for (const auto& each : config.find(option::kClasses).value_or(std::vector<imagery::ClassDeclaration>{})) {
    values.push_back(each.value);
  }
  std::sort(values.begin(), values.end());
  return values;
}

// NASA DELTA's configs repeat the steps for the validation images.
void check_own_preprocessing(const Config& config, const DataSections& sections, const DatasetSettings& settings) {
  if (std::string_view(sections.images) == kTrainingData.images) return;
  const Value& own = config.value(kOwnPreprocess, sections.images);
  if (own.is_null() || own == Value::map() || !settings.preprocessing ||
      same_in_prediction(read_image_preprocessing(own, settings.images.selection.type), *settings.preprocessing)) {
    return;
  }
  throw config.error(kOwnPreprocess,
                     fmt::format("{}.preprocess differs from that of the training images, which are {}",
                                 sections.images, describe(*settings.preprocessing)),
                     "a model has one preprocessing: give it in dataset.images.preprocess only", sections.images);
}

Error missing(std::string_view what, std::string_view section) {
  return Error(fmt::format("No {} specified.", what), fmt::format("set {} to a file, a folder or a glob", section));
}

imagery::LabelSettings label_settings(const Config& config, const DataSections& sections) {
  const char* training = kTrainingData.labels;
  return read_label_options(config, {sections.labels, selection_of(config, sections.labels, training)},
                            {training, selection_of(config, training, training)});
}

imagery::PreprocessingSteps label_preprocessing(const Config& config, const DataSections& sections) {
  const auto inherited = [&](const auto& option) {
    return config.find(option, source_of(config, option, sections.labels, kTrainingData.labels));
  };
  return read_label_preprocessing(inherited(kOwnPreprocess).value_or(Value()), *inherited(option::kType),
                                  class_values(config));
}

void check_no_class_keys(const Config& config, const DatasetSettings& settings) {
  const Task& task = *settings.task;
  const auto refuse = [&](bool is_set, const char* key) {
    if (!is_set) return;
    throw config.error(*task.option, fmt::format("the labels hold {}, but {} is for classes", task.noun, key),
                       fmt::format("remove one of {} and that key", task.option->key));
  };
  refuse(!settings.classes.empty(), "dataset.classes");
  refuse(settings.labels.encoding != imagery::LabelEncoding::automatic, "labels.encoding");
  refuse(settings.labels.unknown != imagery::UnknownLabels::error, "labels.unknown");
}

void declare_labels(config::Schema& schema, const char* section) {
  declare_files(schema, section);
  declare_label_options(schema, section);
  schema.add(section, {&kOwnPreprocess});
}

}  // namespace

const Option<std::vector<std::string>> option::kModelOutput(
    config::one_or_more(config::one_of({"logits", "probabilities", "exclusive", "multilabel"})),
    {.key = "dataset.model_output",
     .help = "What the outputs of a Keras or ONNX model mean, where its file does not say. With `multilabel`, a pixel "
             "whose outputs are all low is background."});

const Option<Value> option::kPreprocess(
    preprocessing_type(),
    {.key = "dataset.images.preprocess",
     .default_value = Value::list({"scale"}),
     .help = "`scale` (divides by `factor`), `offset` (`factor`), `clip` (`bounds`), `sqrt`, `cbrt` (`by_band`), "
             "`gauss_mult_noise` (`stddev`), `substitute` (`mapping`), and last `standardize`."});

void declare_training_data(config::Schema& schema) {
  declare_image_files(schema, kTrainingData.images);
  declare_image_inputs(schema, kTrainingData.images);
  schema.add("", {&option::kPreprocess});
  declare_labels(schema, kTrainingData.labels);
  declare_task_options(schema, "dataset.");
  schema.add("", {&option::kModelOutput, &kCacheSize, &kInterleavedBlocks, &option::kAugmentations});
}

// Bands and the rules of validity are the model's, so they cannot be set here.
void declare_scoring_data(config::Schema& schema, const DataSections& sections) {
  declare_image_files(schema, sections.images);
  schema.add(sections.images, {&option::kImageNodata, &kOwnPreprocess});
  declare_labels(schema, sections.labels);
}

void declare_evaluation(config::Schema& schema) { declare_image_files(schema, kEvaluationData.images); }

bool names_data(const Config& config, const DataSections& sections) {
  return !image_settings(config, sections).selection.empty() ||
         (sections.labels != nullptr && (!selection_of(config, sections.labels, kTrainingData.labels).empty() ||
                                         narrows_labels(config, sections.labels)));
}

imagery::ImageSettings image_settings(const Config& config, const DataSections& sections) {
  return read_image_options(config, sections.images, kTrainingData.images);
}

Preprocessing image_preprocessing(const Config& config) {
  return read_image_preprocessing(config.get(option::kPreprocess), config.get(option::kType, kTrainingData.images));
}

bool gives_preprocessing(const Config& config) {
  return config.is_set_by_user(option::kPreprocess) && config.get(option::kPreprocess) != Value::map();
}

DatasetSettings unlabelled_dataset_settings(const Config& config, const DataSections& sections) {
  DatasetSettings settings{.task = reconstruction_task()};
  settings.images = image_settings(config, sections);
  if (settings.images.selection.empty()) throw missing("images", sections.images);
  settings.cache_bytes = config.find(kCacheSize);
  const bool has_no_default = &config.value(option::kPreprocess) == &option::kPreprocess.default_value &&
                              !default_scale(config.get(option::kType, kTrainingData.images));
  settings.preprocessing = has_no_default ? std::nullopt : std::optional(image_preprocessing(config));
  settings.images.bands_exclude =
      excluding_mask(settings.images.bands_exclude, settings.images.bands, settings.images.reading);
  settings.interleaved_blocks = config.get(kInterleavedBlocks);
  if (sections.labels == nullptr) return settings;
  settings.labels = label_settings(config, sections);
  check_own_preprocessing(config, sections, settings);
  if (std::string_view(sections.images) != kTrainingData.images &&
      config.is_set_by_user(option::kImageNodata, sections.images)) {
    settings.own_nodata = config.get(option::kImageNodata, sections.images);
  }
  return settings;
}

DatasetSettings dataset_settings(const Config& config, const DataSections& sections) {
  DatasetSettings settings = unlabelled_dataset_settings(config, sections);
  settings.labels.preprocess = label_preprocessing(config, sections);
  settings.classes = config.find(option::kClasses).value_or(std::vector<imagery::ClassDeclaration>{});
  if (settings.labels.selection.empty()) throw missing("labels", sections.labels);
  settings.task = task_of_labels(config);
  if (!settings.task->has_classes) check_no_class_keys(config, settings);
  return settings;
}

DatasetSettings training_settings_of(const Config& config, const DataSections& sections) {
  return choose_task(config)->uses_labels ? dataset_settings(config, sections)
                                          : unlabelled_dataset_settings(config, sections);
}

}  // namespace delta::ml
