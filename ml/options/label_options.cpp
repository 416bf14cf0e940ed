#include "ml/options/label_options.h"

#include <algorithm>
#include <variant>

#include "imagery/vectors/vector_file.h"
#include "ml/options/preprocessing_options.h"

namespace delta::ml {
namespace {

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

}  // namespace

void declare_label_options(config::Schema& schema, const char* section) {
  schema.add(section, {&kLabelNodata, &kPairBy, &kUnpaired, &kEncoding, &kIgnore, &kUnknown, &kSizeMismatch, &kField,
                       &kLayer, &kWhere, &kBuffer, &kCrs, &kBackground, &kAoi, &kAoiLayer});
}

bool narrows_labels(const config::Config& config, const char* section) {
  return config.is_set_by_user(kAoi, section) || config.is_set_by_user(kWhere, section) ||
         config.is_set_by_user(kLayer, section);
}

imagery::LabelSettings read_label_options(const config::Config& config, const LabelSection& own,
                                          const LabelSection& training) {
  const auto inherited = [&](const auto& option) {
    return config.find(option, config.is_set_by_user(option, own.name) ? own.name : training.name);
  };
  imagery::LabelSettings settings{.selection = own.files,
                                  .pair_by = *inherited(kPairBy),
                                  .unpaired = *inherited(kUnpaired),
                                  .encoding = *inherited(kEncoding),
                                  .nodata_value = *inherited(kLabelNodata),
                                  .unknown = *inherited(kUnknown),
                                  .size_mismatch = *inherited(kSizeMismatch),
                                  .vectors = {.layer = inherited(kLayer).value_or(""),
                                              .field = inherited(kField).value_or(""),
                                              .where = inherited(kWhere).value_or(""),
                                              .buffer = inherited(kBuffer).value_or(0),
                                              .crs = inherited(kCrs).value_or("")},
                                  .background = inherited(kBackground).value_or("")};
  for (const Label& label : inherited(kIgnore).value_or(std::vector<Label>())) {
    if (const auto* name = std::get_if<std::string>(&label)) settings.ignored_names.push_back(*name);
    if (const auto* code = std::get_if<int64_t>(&label)) settings.ignore.push_back(*code);
  }
  const auto& served = training.files.files;
  settings.inherited = own.files.empty() && !served.empty() && std::ranges::all_of(served, imagery::holds_vectors);
  if (settings.inherited) settings.selection = training.files;
  // An area says where these label files are complete, so it goes with them and not with others.
  const bool has_same_files = !served.empty() && settings.selection.files == served;
  const char* area = has_same_files && !config.is_set_by_user(kAoi, own.name) ? training.name : own.name;
  settings.aoi = config.find(kAoi, area).value_or("");
  settings.aoi_layer =
      config.find(kAoiLayer, config.is_set_by_user(kAoiLayer, own.name) ? own.name : area).value_or("");
  return settings;
}

}  // namespace delta::ml
