#include "ml/options/label_options.h"

#include "ml/options/preprocessing_options.h"

namespace delta::ml {
namespace {

using config::Option;
using config::Value;

int64_t read_label(const Value& value) {
  return value.is_list() || value.text().starts_with('#') ? config::color().read(value) : config::integer().read(value);
}

const Option<imagery::NodataValue> kLabelNodata(nodata_type(), {.key = "nodata_value",
                                                                .default_value = "file",
                                                                .help = "The value of unlabelled pixels."});
const Option<imagery::PairBy> kPairBy(config::named<imagery::PairBy>({{"auto", imagery::PairBy::automatic},
                                                                      {"position", imagery::PairBy::position},
                                                                      {"name", imagery::PairBy::name}}),
                                      {.key = "pair_by",
                                       .default_value = "auto",
                                       .help = "How images find their labels. Two lists pair by position."});
const Option<imagery::Unpaired> kUnpaired(
    config::named<imagery::Unpaired>({{"error", imagery::Unpaired::error}, {"skip", imagery::Unpaired::skip}}),
    {.key = "unpaired", .default_value = "error", .help = "What to do with an image that has no labels."});
const Option<imagery::LabelEncoding> kEncoding(
    config::named<imagery::LabelEncoding>({{"auto", imagery::LabelEncoding::automatic},
                                           {"index", imagery::LabelEncoding::index},
                                           {"color", imagery::LabelEncoding::color}}),
    {.key = "encoding", .default_value = "auto", .help = "Whether labels hold class values or class colours."});
const Option<std::vector<int64_t>> kIgnore(config::one_or_more(config::Type<int64_t>{{"a label value or colour"},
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

}  // namespace

void declare_label_options(config::Schema& schema, const char* section) {
  schema.add(section, {&kLabelNodata, &kPairBy, &kUnpaired, &kEncoding, &kIgnore, &kUnknown, &kSizeMismatch});
}

imagery::LabelSettings read_label_options(const config::Config& config, const char* section, const char* parent) {
  const auto inherited = [&](const auto& option) {
    return config.find(option, config.is_set_by_user(option, section) ? section : parent);
  };
  return {.pair_by = *inherited(kPairBy),
          .unpaired = *inherited(kUnpaired),
          .encoding = *inherited(kEncoding),
          .nodata_value = *inherited(kLabelNodata),
          .ignore = inherited(kIgnore).value_or(std::vector<int64_t>{}),
          .unknown = *inherited(kUnknown),
          .size_mismatch = *inherited(kSizeMismatch)};
}

}  // namespace delta::ml
