#include "ml/options/data_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <variant>

#include "imagery/search/image_reading.h"
#include "imagery/vectors/vector_file.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;
using config::Value;

// A value or colour, or the name of a class in a vector file.
using Label = std::variant<int64_t, std::string>;

Label read_label(const Value& value) {
  if (value.is_list() || value.text().starts_with('#')) return int64_t{config::color().read(value)};
  if (value.is_text() && Value::unquoted(value.text()).is_text()) return value.text();
  return config::integer().read(value);
}

const Option<imagery::NodataValue> kLabelNodata(nodata_type(), {.key = "nodata_value",
                                                                .default_value = "file",
                                                                .help = "The value of unlabelled pixels."});
const Option<imagery::PairBy> kPairBy(
    config::named<imagery::PairBy>({{"auto", imagery::PairBy::automatic},
                                    {"position", imagery::PairBy::position},
                                    {"name", imagery::PairBy::name},
                                    {"place", imagery::PairBy::place}}),
    {.key = "pair_by",
     .default_value = "auto",
     .help = "How images find their labels. Two lists pair by position, unless their names say otherwise."});
const Option<imagery::Unpaired> kUnpaired(
    config::named<imagery::Unpaired>({{"error", imagery::Unpaired::error}, {"skip", imagery::Unpaired::skip}}),
    {.key = "unpaired", .default_value = "error", .help = "What to do with an image that has no labels."});
const Option<imagery::LabelEncoding> kEncoding(
    config::named<imagery::LabelEncoding>({{"auto", imagery::LabelEncoding::automatic},
                                           {"index", imagery::LabelEncoding::index},
                                           {"color", imagery::LabelEncoding::color}}),
    {.key = "encoding", .default_value = "auto", .help = "Whether labels hold class values or class colours."});
const Option<std::vector<Label>> kIgnore(config::one_or_more(config::Type<Label>{{"a label value, colour or name"},
                                                                                 read_label}),
                                         {.key = "ignore", .help = "Labels that count as unlabelled."});
const Option<imagery::UnknownLabels> kUnknown(
    config::named<imagery::UnknownLabels>({{"error", imagery::UnknownLabels::error},
                                           {"ignore", imagery::UnknownLabels::ignore}}),
    {.key = "unknown", .default_value = "error", .help = "What to do with labels that are no declared class."});
const Option<imagery::SizeMismatch> kSizeMismatch(
    config::named<imagery::SizeMismatch>({{"error", imagery::SizeMismatch::error},
                                          {"crop", imagery::SizeMismatch::crop}}),
    {.key = "size_mismatch",
     .default_value = "error",
     .help = "What to do with labels of another size than their image."});

const Option<std::string> kField(config::text(),
                                 {.key = "field",
                                  .help = "The field of vector labels that holds class values or names. With `none`, "
                                          "or when unset, all features are one class."});
const Option<std::string> kLayer(config::text(),
                                 {.key = "layer", .help = "The layer, if the vector file has several."});
const Option<std::string> kWhere(config::text(),
                                 {.key = "where",
                                  .help = "An SQL condition that features must meet, such as `year = 2024`."});
const Option<double> kBuffer(
    config::number(),
    {.key = "buffer",
     .help = "Metres by which lines and points are widened to each side; if negative, by which polygons are shrunk."});
const Option<std::string> kCrs(
    config::text(),
    {.key = "crs", .help = "The CRS of vector labels, in place of the file's, such as `EPSG:32633`; or `pixels`."});
const Option<std::string> kBackground(
    config::text(), {.key = "background",
                     .help = "The class of ground outside every feature, by value or name, or `ignore`. When unset, 0 "
                             "for features of one class, and else `ignore`."});
const Option<std::string> kAoi(config::path(),
                               {.key = "aoi",
                                .help = "A vector file of polygons, outside which no ground is trained on or scored."});
const Option<std::string> kAoiLayer(config::text(),
                                    {.key = "aoi_layer", .help = "The layer of `aoi`, if it has several."});

const Option<Value> kOwnPreprocess(preprocessing_type(),
                                   {.key = "preprocess",
                                    .help = "Steps that turn the files' values into the classes'; as for images."});

const Option<int64_t> kCacheSize(
    config::byte_size(),
    {.key = "io.cache.size",
     .help = "Memory for decoded training data; 1 GiB, or a quarter of what is free if that is less, when unset."});

// Images that are scored may repeat the steps of the training images, but cannot have others.
void check_own_preprocessing(const Config& config, const DataSections& sections, const DatasetSettings& settings) {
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

void declare_label_options(config::Schema& schema, const char* section) {
  declare_files(schema, section);
  schema.add(section, {&kLabelNodata, &kPairBy, &kUnpaired, &kEncoding, &kIgnore, &kUnknown, &kSizeMismatch, &kField,
                       &kLayer, &kWhere, &kBuffer, &kCrs, &kBackground, &kAoi, &kAoiLayer, &kOwnPreprocess});
}

// Whether the section chooses a part of the labels, which means nothing without images.
bool narrows_labels(const Section& section) {
  return section.sets(kAoi) || section.sets(kWhere) || section.sets(kLayer);
}

// A set that names no labels inherits the training labels' vector files. The preprocessing is left empty.
imagery::LabelSettings read_label_options(const Section& section) {
  imagery::LabelSettings settings{.selection = selection_of(section),
                                  .pair_by = section.get(kPairBy),
                                  .unpaired = section.get(kUnpaired),
                                  .encoding = section.get(kEncoding),
                                  .nodata_value = section.get(kLabelNodata),
                                  .unknown = section.get(kUnknown),
                                  .size_mismatch = section.get(kSizeMismatch),
                                  .vectors = {.layer = section.get(kLayer),
                                              .field = section.get(kField),
                                              .where = section.get(kWhere),
                                              .buffer = section.get(kBuffer),
                                              .crs = section.get(kCrs)},
                                  .background = section.get(kBackground)};
  for (const Label& label : section.get(kIgnore)) {
    if (const auto* name = std::get_if<std::string>(&label)) settings.ignored_names.push_back(*name);
    if (const auto* code = std::get_if<int64_t>(&label)) settings.ignore.push_back(*code);
  }
  const imagery::FileSelection training = selection_of(section.of_parent());
  const auto& served = training.files;
  settings.inherited =
      settings.selection.empty() && !served.empty() && std::ranges::all_of(served, imagery::holds_vectors);
  if (settings.inherited) settings.selection = training;
  // An area says where these label files are complete, so it goes with them and not with others.
  const bool inherits_area = !served.empty() && settings.selection.files == served && !section.sets(kAoi);
  const Section area = inherits_area ? section : Section{section.config, section.name};
  settings.aoi = area.get(kAoi);
  settings.aoi_layer = area.get(kAoiLayer);
  return settings;
}

Section labels_in(const Config& config, const DataSections& sections) {
  return {config, sections.labels, kTrainingData.labels};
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

}  // namespace

const Option<std::vector<std::string>> option::kModelOutput(
    config::one_or_more(config::one_of({"logits", "probabilities", "exclusive", "multilabel"})),
    {.key = "dataset.model_output",
     .help = "What the outputs of a Keras or ONNX model mean, where its file does not say. With `multilabel`, a pixel "
             "whose outputs are all low is background."});

const Option<int64_t> option::kInterleavedBlocks(
    config::integer(1, 1024), {.key = "io.interleave_blocks",
                               .default_value = 16,
                               .help = "How much ground's chunks are mixed at a time, in blocks of 256 x 256 pixels. "
                                       "Tiles are always mixed over the whole set."});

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
  declare_label_options(schema, kTrainingData.labels);
  declare_task_options(schema, "dataset.");
  schema.add("", {&option::kModelOutput, &kCacheSize, &option::kInterleavedBlocks, &option::kAugmentations});
}

// Bands and the rules of validity are the model's, so they cannot be set here.
void declare_scoring_data(config::Schema& schema, const DataSections& sections) {
  declare_image_files(schema, sections.images);
  schema.add(sections.images, {&option::kImageNodata, &kOwnPreprocess});
  declare_label_options(schema, sections.labels);
}

void declare_evaluation(config::Schema& schema) { declare_image_files(schema, kEvaluationData.images); }

bool names_data(const Config& config, const DataSections& sections) {
  return !image_settings(config, sections).selection.empty() ||
         (sections.labels != nullptr &&
          (!selection_of(labels_in(config, sections)).empty() || narrows_labels(labels_in(config, sections))));
}

imagery::ImageSettings image_settings(const Config& config, const DataSections& sections) {
  return read_image_options({config, sections.images, kTrainingData.images});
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
  settings.images_section = sections.images;
  settings.cache_bytes = config.find(kCacheSize);
  const bool has_no_default = &config.value(option::kPreprocess) == &option::kPreprocess.default_value &&
                              !default_scale(config.get(option::kType, kTrainingData.images));
  settings.preprocessing = has_no_default ? std::nullopt : std::optional(image_preprocessing(config));
  settings.images.bands_exclude =
      excluding_mask(settings.images.bands_exclude, settings.images.bands, settings.images.reading);
  if (sections.labels == nullptr) return settings;
  settings.labels = read_label_options(labels_in(config, sections));
  if (std::string_view(sections.images) == kTrainingData.images) return settings;
  check_own_preprocessing(config, sections, settings);
  if (config.is_set_by_user(option::kImageNodata, sections.images))
    settings.own_nodata = config.get(option::kImageNodata, sections.images);
  return settings;
}

DatasetSettings dataset_settings(const Config& config, const DataSections& sections, const TaskPtr& task) {
  DatasetSettings settings = unlabelled_dataset_settings(config, sections);
  settings.task = task ? task : task_of_labels(config);
  if (!settings.task->uses_labels) return settings;
  settings.classes = Section{config}.get(option::kClasses);
  std::vector<int64_t> values;
  for (const imagery::ClassDeclaration& each : settings.classes) values.push_back(each.value);
  std::ranges::sort(values);
  const Section labels = labels_in(config, sections);
  settings.labels.preprocess = read_label_preprocessing(labels.get(kOwnPreprocess), labels.get(option::kType), values);
  if (settings.labels.selection.empty()) throw missing("labels", sections.labels);
  if (!settings.task->has_classes) check_no_class_keys(config, settings);
  return settings;
}

}  // namespace delta::ml
