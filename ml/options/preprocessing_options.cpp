#include "ml/options/preprocessing_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "config/component.h"
#include "config/json_schema.h"

namespace delta::ml {
namespace {

using config::Component;
using config::Config;
using config::Option;
using config::Value;
using imagery::ImageType;
using imagery::PreprocessingStep;
using Kind = PreprocessingStep::Kind;

double read_bound(const Value& value) {
  // An infinite bound leaves that side open, and a model's description holds only finite numbers.
  constexpr double kLargest = std::numeric_limits<float>::max();
  return value.is_numeric() && !std::isnan(value.number()) ? std::clamp(value.number(), -kLargest, kLargest)
                                                           : config::number().read(value);
}

const Option<double> kScaleFactor(config::number(config::kPositive), {.key = "factor"});
const Option<double> kOffsetFactor(config::number(), {.key = "factor", .required = true});
const Option<std::vector<std::vector<double>>> kBounds(config::one_or_more(config::one_or_more(config::Type<double>{
                                                           {"a number"}, read_bound})),
                                                       {.key = "bounds", .required = true});
const Option<std::vector<bool>> kRootedBands(config::one_or_more(config::boolean()), {.key = "by_band"});
const Option<double> kDeviation(config::number(config::kNotNegative), {.key = "stddev", .required = true});
const Option<std::vector<std::vector<double>>> kMapping(config::one_or_more(config::one_or_more(config::number())),
                                                        {.key = "mapping", .required = true});

const Option<std::vector<double>> kMeans(config::one_or_more(config::number()), {.key = "mean"});
const Option<std::vector<double>> kDeviations(config::one_or_more(config::number(config::kPositive)),
                                              {.key = "stddev"});

constexpr const char* kStandardize = "standardize";

// In the order of Kind, and then ours.
const std::vector<config::NamedSchema>& step_kinds() {
  static const std::vector<config::NamedSchema> kinds = [] {
    const std::vector<config::Schema> arguments = {{&kScaleFactor}, {&kOffsetFactor}, {&kBounds}, {},
                                                   {&kRootedBands}, {&kDeviation},    {&kMapping}};
    std::vector<config::NamedSchema> all;
    for (const std::string& name : imagery::preprocessing_step_names()) all.push_back({name, arguments[all.size()]});
    all.push_back({kStandardize, {&kMeans, &kDeviations}});
    return all;
  }();
  return kinds;
}

struct WrittenStep {
  std::optional<Kind> kind;  // unset for `standardize`
  Config arguments;
  config::Location location;
};

std::vector<WrittenStep> read_steps(const Value& value) {
  std::vector<WrittenStep> steps;
  if (value.is_null()) return steps;
  for (const Value& item : config::one_or_many(value)) {
    const Component step = config::read_component(item, "preprocessing step");
    if (!steps.empty() && !steps.back().kind) {
      throw step.location.error("'standardize' must be the last preprocessing step");
    }
    const config::NamedSchema& kind = config::look_up(step, step_kinds(), "preprocessing step");
    steps.push_back({std::nullopt, config::read_arguments(step, kind.arguments), step.location});
    if (kind.name != kStandardize) steps.back().kind = static_cast<Kind>(&kind - step_kinds().data());
  }
  return steps;
}

// An empty map, which NASA DELTA saves in place of any steps, stands for the default ones.
bool is_blank(const Value& value) { return value.is_map() && value.members().empty(); }

double usual_scale(const WrittenStep& step, ImageType type) {
  if (const std::optional<double> factor = default_scale(type)) return *factor;
  throw step.location.error(no_default_scale().what(), no_default_scale().hint());
}

// From [low, high], or a list of those. Empty for anything else.
std::vector<double> flat_bounds(const std::vector<std::vector<double>>& rows) {
  if (rows.size() == 2 && rows[0].size() == 1 && rows[1].size() == 1) return {rows[0][0], rows[1][0]};
  std::vector<double> bounds;
  for (const std::vector<double>& row : rows) {
    if (row.size() != 2) return {};
    bounds.insert(bounds.end(), row.begin(), row.end());
  }
  return bounds;
}

Value arguments_as_config(const PreprocessingStep& step) {
  const std::vector<double>& numbers = step.arguments;
  if (numbers.empty()) return Value::map();
  Value list = Value::list();
  switch (step.kind) {
    case Kind::clip:
      for (size_t at = 0; at < numbers.size(); at += 2)
        list.items().push_back(Value::list({numbers[at], numbers[at + 1]}));
      return Value::map({{kBounds.key, numbers.size() == 2 ? list.items()[0] : list}});
    case Kind::cbrt:
      for (const double flag : numbers) list.items().emplace_back(flag != 0);
      return Value::map({{kRootedBands.key, list}});
    case Kind::substitute: return Value::map({{kMapping.key, config::list_of(numbers)}});
    case Kind::gauss_mult_noise: return Value::map({{kDeviation.key, numbers[0]}});
    default: return Value::map({{kScaleFactor.key, numbers[0]}});
  }
}

bool gives_vectors(const WrittenStep& step) {
  if (step.kind != Kind::substitute) return false;
  return std::ranges::any_of(step.arguments.get(kMapping), [](const auto& row) { return row.size() != 1; });
}

std::vector<double> plain_arguments(const WrittenStep& step, ImageType type) {
  switch (*step.kind) {
    case Kind::scale:
      return {step.arguments.find(kScaleFactor) ? step.arguments.get(kScaleFactor) : usual_scale(step, type)};
    case Kind::offset: return {step.arguments.get(kOffsetFactor)};
    case Kind::clip: return flat_bounds(step.arguments.get(kBounds));
    case Kind::gauss_mult_noise: return {step.arguments.get(kDeviation)};
    case Kind::sqrt: return {};
    case Kind::cbrt: {
      const std::vector<bool> flags = step.arguments.find(kRootedBands).value_or(std::vector<bool>());
      return {flags.begin(), flags.end()};
    }
    case Kind::substitute: break;
  }
  if (gives_vectors(step))
    throw step.location.error("'substitute' can give vectors only as the last step for labels",
                              "map each value to one number");
  std::vector<double> table;
  for (const std::vector<double>& row : step.arguments.get(kMapping)) table.push_back(row[0]);
  return table;
}

PreprocessingStep plain_step(const WrittenStep& written, ImageType type) {
  PreprocessingStep step{*written.kind, plain_arguments(written, type)};
  if (has_usable_arguments(step)) return step;
  throw written.location.error(step.kind == Kind::clip
                                   ? "the bounds of 'clip' must be [lowest, highest], or such a pair for each band"
                                   : "the mapping of 'substitute' is empty");
}

PreprocessingStep classes_for_vectors(const WrittenStep& written, const std::vector<int64_t>& class_values) {
  PreprocessingStep step{Kind::substitute};
  for (const std::vector<double>& row : written.arguments.get(kMapping)) {
    const auto ones = std::ranges::count(row, 1.0);
    if (ones > 1 || ones + std::ranges::count(row, 0.0) != std::ssize(row) ||
        (!class_values.empty() && row.size() != class_values.size())) {
      throw written.location.error(
          fmt::format("the vector that 'substitute' gives for the label {} does not single out one class",
                      step.arguments.size()),
          "give it a 1 for its class and a 0 for each other; for other targets, use a mapped loss's `mapping`");
    }
    const auto position = std::ranges::find(row, 1.0) - row.begin();
    step.arguments.push_back(ones == 0 ? imagery::kUnlabelledValue
                                       : static_cast<double>(class_values.empty() ? position : class_values[position]));
  }
  return step;
}

const Option<double> kProbability(config::number(config::kZeroToOne), {.key = "probability"});
const Option<double> kMaxAngle(config::number({.low = 0, .high = 180}), {.key = "max_angle", .default_value = 5});
const Option<int64_t> kMaxPixels(config::integer(0, 65'536), {.key = "max_pixels", .default_value = 7});
const Option<double> kMinFactor(config::number(config::kNotNegative), {.key = "min_factor", .default_value = 0.5});
const Option<double> kMaxFactor(config::number(config::kNotNegative), {.key = "max_factor", .default_value = 1.5});
const Option<double> kMaxWarpAngle(config::number({.low = 0, .high = 180}), {.key = "max_angle", .default_value = 45});
const Option<double> kMaxZoom(config::number({.low = 1, .high = 4}), {.key = "max_zoom", .default_value = 1.3});
const Option<double> kStrength(config::number({.low = 0, .high = 2}), {.key = "strength", .default_value = 0.2});

struct AugmentationKind {
  std::string name;
  double Augmentations::*probability;
  config::Schema arguments{&kProbability};
  double usual = 0.5;
};

const std::vector<AugmentationKind>& augmentation_kinds() {
  static const std::vector<AugmentationKind> kinds = {
      {"random_flip_left_right", &Augmentations::flip_left_right},
      {"random_flip_up_down", &Augmentations::flip_up_down},
      // Makes all four turns equally likely.
      {"random_quarter_turn", &Augmentations::quarter_turn, {&kProbability}, 0.75},
      {"random_rotate", &Augmentations::rotate, {&kProbability, &kMaxAngle}},
      {"random_translate", &Augmentations::translate, {&kProbability, &kMaxPixels}},
      {"random_brightness", &Augmentations::brightness, {&kProbability, &kMinFactor, &kMaxFactor}},
      {"random_warp", &Augmentations::warp, {&kProbability, &kMaxWarpAngle, &kMaxZoom}},
      {"random_color", &Augmentations::color, {&kProbability, &kStrength}}};
  return kinds;
}

Value augmentation_shape() { return config::component_shape(config::named_schemas(augmentation_kinds())); }

Augmentations read_augmentations(const Value& value) {
  Augmentations augmentations;
  std::set<std::string> listed;
  for (const Value& item : config::one_or_many(value)) {
    const Component component = config::read_component(item, "augmentation");
    const AugmentationKind& kind = config::look_up(component, augmentation_kinds(), "augmentation");
    if (!listed.insert(kind.name).second) {
      throw component.location.error(kind.name + " is listed twice", "keep one of them");
    }
    const Config arguments = config::read_arguments(component, kind.arguments);
    augmentations.*kind.probability = arguments.find(kProbability).value_or(kind.usual);
    if (kind.probability == &Augmentations::rotate) augmentations.max_angle = arguments.get(kMaxAngle);
    if (kind.probability == &Augmentations::translate) augmentations.max_pixels = arguments.get(kMaxPixels);
    if (kind.probability == &Augmentations::color) augmentations.color_strength = arguments.get(kStrength);
    if (kind.probability == &Augmentations::warp) {
      augmentations.max_warp_angle = arguments.get(kMaxWarpAngle);
      augmentations.max_zoom = arguments.get(kMaxZoom);
    }
    if (kind.probability != &Augmentations::brightness) continue;
    augmentations.min_brightness = arguments.get(kMinFactor);
    augmentations.max_brightness = arguments.get(kMaxFactor);
    if (augmentations.min_brightness > augmentations.max_brightness) {
      throw component.location.error("the min_factor of random_brightness is above its max_factor");
    }
  }
  return augmentations;
}

}  // namespace

config::Type<Value> preprocessing_type() {
  return {{"a list of steps", config::one_or_more([] { return config::component_shape(step_kinds()); })},
          [](const Value& value) {
            if (is_blank(value)) return value;
            for (const WrittenStep& step : read_steps(value)) {
              if (step.kind && !gives_vectors(step)) plain_step(step, ImageType::tiff);
            }
            return value;
          }};
}

Preprocessing read_image_preprocessing(const Value& value, ImageType type) {
  Preprocessing preprocessing;
  for (const WrittenStep& step : read_steps(is_blank(value) ? Value("scale") : value)) {
    if (step.kind) {
      preprocessing.steps.push_back(plain_step(step, type));
      continue;
    }
    preprocessing.standardised = true;
    preprocessing.means = step.arguments.find(kMeans).value_or(std::vector<double>());
    preprocessing.deviations = step.arguments.find(kDeviations).value_or(std::vector<double>());
    if (preprocessing.means.size() != preprocessing.deviations.size()) {
      throw step.location.error("'standardize' needs as many values in 'stddev' as in 'mean'", "give both, or neither");
    }
  }
  return preprocessing;
}

Value preprocessing_as_config(const Preprocessing& preprocessing) {
  Value list = Value::list();
  for (const PreprocessingStep& step : preprocessing.steps) {
    list.items().push_back(
        Value::map({{step_kinds()[static_cast<size_t>(step.kind)].name, arguments_as_config(step)}}));
  }
  if (!preprocessing.means.empty()) {
    const Value given = Value::map({{kMeans.key, config::list_of(preprocessing.means)},
                                    {kDeviations.key, config::list_of(preprocessing.deviations)}});
    list.items().push_back(Value::map({{kStandardize, given}}));
  } else if (preprocessing.standardised) {
    list.items().emplace_back(kStandardize);
  }
  return list;
}

imagery::PreprocessingSteps read_label_preprocessing(const Value& value, ImageType type,
                                                     const std::vector<int64_t>& class_values) {
  imagery::PreprocessingSteps steps;
  const std::vector<WrittenStep> written = read_steps(is_blank(value) ? Value() : value);
  for (const WrittenStep& step : written) {
    if (!step.kind || step.kind == Kind::gauss_mult_noise) {
      throw step.location.error("labels can be neither standardised nor given noise", "move this step to the images");
    }
    const bool is_last = &step == &written.back();
    steps.push_back(is_last && gives_vectors(step) ? classes_for_vectors(step, class_values) : plain_step(step, type));
    if (step.kind != Kind::substitute && steps.back().arguments.size() > (step.kind == Kind::cbrt ? 0 : 2)) {
      throw step.location.error("labels have one band, and this step is written for each of several");
    }
  }
  return steps;
}

const Option<Augmentations> option::kAugmentations(
    {{"a list of augmentations", config::one_or_more(augmentation_shape)}, read_augmentations},
    {.key = "train.augmentations",
     .default_value = Value::list(),
     .help = "`random_flip_left_right`, `random_flip_up_down`, `random_quarter_turn`, `random_rotate` (`max_angle`), "
             "`random_translate` (`max_pixels`), `random_brightness` (`min_factor`, `max_factor`), "
             "`random_warp` (`max_angle`, `max_zoom`), `random_color` (`strength`); each takes a `probability`."});

}  // namespace delta::ml
