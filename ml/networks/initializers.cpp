#include "ml/networks/initializers.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/wording.h"
#include "config/json_schema.h"
#include "delta/tensor/random.h"
#include "delta/tensor/shape.h"

namespace delta::ml {
namespace {

using config::Config;
using config::Option;
using Distribution = Initializer::Distribution;
using Fan = Initializer::Fan;

// Of a normal distribution that is cut at two deviations.
constexpr double kDeviationAfterCut = 0.87962566103423978;

const Option<int64_t> kSeed(config::integer(), {.key = "seed"});
const Option<double> kValue(config::number(), {.key = "value", .default_value = 0});
const Option<double> kLeast(config::number(), {.key = "minval", .default_value = -0.05});
const Option<double> kMost(config::number(), {.key = "maxval", .default_value = 0.05});
const Option<double> kMean(config::number(), {.key = "mean", .default_value = 0});
const Option<double> kDeviation(config::number(config::kNotNegative), {.key = "stddev", .default_value = 0.05});
const Option<double> kGain(config::number(), {.key = "gain", .default_value = 1});
const Option<double> kScale(config::number(config::kPositive), {.key = "scale", .default_value = 1});
const Option<Fan> kMode(config::named<Fan>({{"fan_in", Fan::in}, {"fan_out", Fan::out}, {"fan_avg", Fan::average}}),
                        {.key = "mode", .default_value = "fan_in"});
const Option<Distribution> kDistribution(config::named<Distribution>({{"truncated_normal",
                                                                       Distribution::truncated_normal},
                                                                      {"normal", Distribution::truncated_normal},
                                                                      {"untruncated_normal", Distribution::normal},
                                                                      {"uniform", Distribution::uniform}}),
                                         {.key = "distribution", .default_value = "truncated_normal"});
const Option<double> kL1(config::number(config::kNotNegative), {.key = "l1"});
const Option<double> kL2(config::number(config::kNotNegative), {.key = "l2"});

template <class Result>
struct Kind {
  std::string name;
  config::Schema arguments;
  Result (*make)(const Config&);
};

template <Distribution kShape, int kVariance, Fan kFan>
Initializer by_fan(const Config&) {
  return {kShape, 0, std::sqrt(kVariance), kFan};
}

Initializer read_uniform(const Config& given) {
  return {Distribution::uniform, (given.get(kLeast) + given.get(kMost)) / 2,
          (given.get(kMost) - given.get(kLeast)) / std::sqrt(12.0)};
}

Initializer read_normal(const Config& given) { return {Distribution::normal, given.get(kMean), given.get(kDeviation)}; }

const std::vector<Kind<Initializer>>& initializer_kinds() {
  constexpr Distribution kUniform = Distribution::uniform;
  constexpr Distribution kCut = Distribution::truncated_normal;
  static const std::vector<Kind<Initializer>> kinds = {
      {"zeros", {}, [](const Config&) { return Initializer{}; }},
      {"ones", {}, [](const Config&) { return Initializer{.mean = 1}; }},
      {"constant", {&kValue}, [](const Config& given) { return Initializer{.mean = given.get(kValue)}; }},
      {"glorot_uniform", {&kSeed}, by_fan<kUniform, 1, Fan::average>},
      {"glorot_normal", {&kSeed}, by_fan<kCut, 1, Fan::average>},
      {"he_uniform", {&kSeed}, by_fan<kUniform, 2, Fan::in>},
      {"he_normal", {&kSeed}, by_fan<kCut, 2, Fan::in>},
      {"lecun_uniform", {&kSeed}, by_fan<kUniform, 1, Fan::in>},
      {"lecun_normal", {&kSeed}, by_fan<kCut, 1, Fan::in>},
      {"variance_scaling",
       {&kScale, &kMode, &kDistribution, &kSeed},
       [](const Config& given) {
         return Initializer{given.get(kDistribution), 0, std::sqrt(given.get(kScale)), given.get(kMode)};
       }},
      {"random_uniform", {&kLeast, &kMost, &kSeed}, read_uniform},
      {"uniform", {&kLeast, &kMost, &kSeed}, read_uniform},
      {"random_normal", {&kMean, &kDeviation, &kSeed}, read_normal},
      {"normal", {&kMean, &kDeviation, &kSeed}, read_normal},
      {"truncated_normal",
       {&kMean, &kDeviation, &kSeed},
       [](const Config& given) {
         return Initializer{kCut, given.get(kMean), given.get(kDeviation) * kDeviationAfterCut};
       }},
      {"orthogonal",
       {&kGain, &kSeed},
       [](const Config& given) {
         return Initializer{Distribution::orthogonal, 0, given.get(kGain)};
       }},
      {"identity", {&kGain}, [](const Config& given) {
         return Initializer{Distribution::identity, 0, given.get(kGain)};
       }}};
  return kinds;
}

const std::vector<Kind<Regularizer>>& regularizer_kinds() {
  constexpr double kUsual = 0.01;
  static const std::vector<Kind<Regularizer>> kinds = {
      {"l1", {&kL1}, [](const Config& given) { return Regularizer{.l1 = given.find(kL1).value_or(+kUsual)}; }},
      {"l2", {&kL2}, [](const Config& given) { return Regularizer{.l2 = given.find(kL2).value_or(+kUsual)}; }},
      {"L1L2",
       {&kL1, &kL2},
       [](const Config& given) {
         return Regularizer{given.find(kL1).value_or(0), given.find(kL2).value_or(0)};
       }},
      {"l1_l2", {&kL1, &kL2}, [](const Config& given) {
         return Regularizer{given.find(kL1).value_or(+kUsual), given.find(kL2).value_or(+kUsual)};
       }}};
  return kinds;
}

// 'HeNormal' is 'he_normal'.
template <class Result>
std::pair<Result, Config> read_kind(const config::Value& value, const std::vector<Kind<Result>>& kinds,
                                    const char* what) {
  config::Component component = read_keras_object(value, what);
  for (const Kind<Result>& kind : kinds) {
    std::string joined = kind.name;
    std::erase(joined, '_');
    if (lower_case(joined) != lower_case(component.name)) continue;
    component.name = kind.name;
    break;
  }
  const Kind<Result>& kind = config::look_up(component, kinds, what);
  Config arguments = config::read_arguments(component, kind.arguments);
  return {kind.make(arguments), std::move(arguments)};
}

double standard_draw(Distribution distribution, RandomStream& random) {
  if (distribution == Distribution::uniform) return std::numbers::sqrt3 * random.uniform(-1, 1);
  while (true) {
    const double draw = random.normal();
    if (distribution != Distribution::truncated_normal) return draw;
    if (std::abs(draw) < 2) return draw / kDeviationAfterCut;
  }
}

// Gram and Schmidt's method, on the rows or the columns of the matrix, whichever are fewer.
std::vector<float> orthogonal_values(int64_t rows, int64_t columns, double gain, RandomStream& random) {
  std::vector<std::vector<double>> basis(std::min(rows, columns), std::vector<double>(std::max(rows, columns)));
  std::vector<float> values(rows * columns);
  for (int64_t index = 0; index < std::ssize(basis); ++index) {
    std::vector<double>& own = basis[index];
    for (double& value : own) value = random.normal();
    for (int64_t earlier = 0; earlier < index; ++earlier) {
      const double share = std::inner_product(own.begin(), own.end(), basis[earlier].begin(), 0.0);
      for (size_t at = 0; at < own.size(); ++at) own[at] -= share * basis[earlier][at];
    }
    const double length = std::sqrt(std::inner_product(own.begin(), own.end(), own.begin(), 0.0));
    for (int64_t at = 0; at < std::ssize(own); ++at) {
      own[at] /= length;
      values[rows < columns ? index * columns + at : at * columns + index] = static_cast<float>(gain * own[at]);
    }
  }
  return values;
}

// Keras takes the last two axes for input and output, also in a transposed convolution's kernel.
double fan_of(Fan fan, const Shape& shape) {
  const auto in = static_cast<double>(shape.rank() > 1 ? shape.pixels() : shape.elements());
  const auto out =
      static_cast<double>(shape.elements()) / static_cast<double>(shape.rank() > 1 ? shape[shape.rank() - 2] : 1);
  return fan == Fan::none ? 1 : fan == Fan::in ? in : fan == Fan::out ? out : (in + out) / 2;
}

template <class Result>
config::JsonShape shape_of(const std::vector<Kind<Result>>& (*kinds)()) {
  return [kinds] {
    return config::Value::map({{"anyOf", config::Value::list({config::component_shape(config::named_schemas(kinds())),
                                                              config::shape("{type: object}")()})}});
  };
}

}  // namespace

config::Component read_keras_object(const config::Value& value, const char* what) {
  if (value.find("class_name") == nullptr) return config::read_component(value, what);
  return {value.at("class_name").text(), value.at("config"), value.location()};
}

config::Type<Initializer> initializer_type() {
  return {{"an initializer", shape_of(initializer_kinds)}, [](const config::Value& value) {
            auto [initializer, arguments] = read_kind(value, initializer_kinds(), "initializer");
            if (arguments.schema().find(kSeed.key) != nullptr) initializer.seed = arguments.find(kSeed).value_or(0);
            return initializer;
          }};
}

config::Type<Regularizer> regularizer_type() {
  return {{"a regularizer", shape_of(regularizer_kinds)},
          [](const config::Value& value) { return read_kind(value, regularizer_kinds(), "regularizer").first; }};
}

std::vector<float> draw_values(const Initializer& initializer, const std::vector<int64_t>& sizes,
                               RandomStream& random) {
  const Shape shape(sizes);
  if (initializer.distribution == Distribution::orthogonal) {
    return orthogonal_values(shape.pixels(), shape.channels(), initializer.deviation, random);
  }
  const double deviation = initializer.deviation / std::sqrt(fan_of(initializer.fan, shape));
  std::vector<float> values(shape.elements(), static_cast<float>(initializer.mean));
  if (initializer.distribution == Distribution::identity) {
    for (int64_t at = 0; at < std::min(shape.pixels(), shape.channels()); ++at)
      values[at * shape.channels() + at] = static_cast<float>(deviation);
  } else if (initializer.distribution != Distribution::constant) {
    for (float& value : values)
      value += static_cast<float>(deviation * standard_draw(initializer.distribution, random));
  }
  return values;
}

}  // namespace delta::ml
