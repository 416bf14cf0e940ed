#include "ml/model/output_range.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/wording.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Value;
using Source = OutputRange::Source;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

OutputRange spanning(const std::vector<double>& numbers) {
  if (numbers.empty()) return {};
  return {std::ranges::min(numbers), std::ranges::max(numbers)};
}

OutputRange range_of(const Value& numbers) { return spanning(config::one_or_more(config::number()).read(numbers)); }

OutputRange product_of(const OutputRange& first, const OutputRange& second) {
  std::vector<double> corners;
  for (const double left : {first.low, first.high}) {
    for (const double right : {second.low, second.high}) corners.push_back(left == 0 || right == 0 ? 0 : left * right);
  }
  return spanning(corners);
}

OutputRange merged(const std::string& kind, const OutputRange& left, const OutputRange& right) {
  if (kind == "Add" || kind == "Average") return {left.low + right.low, left.high + right.high};
  if (kind == "Subtract") return {left.low - right.high, left.high - right.low};
  if (kind == "Multiply") return product_of(left, right);
  if (kind == "Maximum") return {std::max(left.low, right.low), std::max(left.high, right.high)};
  if (kind == "Minimum") return {std::min(left.low, right.low), std::min(left.high, right.high)};
  return kind == "Concatenate" ? spanning({left.low, left.high, right.low, right.high}) : OutputRange();
}

OutputRange merged(const std::string& kind, const std::vector<OutputRange>& inputs) {
  OutputRange range = inputs[0];
  for (const OutputRange& next : std::span(inputs).subspan(1)) range = merged(kind, range, next);
  const double terms = kind == "Average" ? static_cast<double>(inputs.size()) : 1;
  const bool agree = std::ranges::count(inputs, inputs[0].source, &OutputRange::source) == std::ssize(inputs);
  return {range.low / terms, range.high / terms, agree && kind != "Divide" ? inputs[0].source : Source::other};
}

OutputRange clamped(const OutputRange& range, double high) {
  return {std::clamp(range.low, 0.0, high), std::clamp(range.high, 0.0, high), range.source};
}

OutputRange activated(const std::string& function, const OutputRange& input) {
  static const std::map<std::string, OutputRange> fixed = {{"softmax", {0, 1, Source::softmax}},
                                                           {"sigmoid", {0, 1, Source::sigmoids}},
                                                           {"hard_sigmoid", {0, 1, Source::sigmoids}},
                                                           {"tanh", {-1, 1}},
                                                           {"softsign", {-1, 1}},
                                                           {"softplus", {0, kInfinity}},
                                                           {"sqrt", {0, kInfinity}},
                                                           {"exponential", {0, kInfinity}}};
  if (function == "linear") return input;
  if (function == "relu" || function == "relu6") return clamped(input, function == "relu" ? kInfinity : 6);
  return fixed.contains(function) ? fixed.at(function) : OutputRange();
}

// Each of their values is one of the input's, or a mean of some.
bool only_moves_values(const std::string& kind) {
  constexpr std::array kParts = {"Pool",    "Padding", "Cropping", "UpSampling",   "Resizing",    "Reshape",
                                 "Flatten", "Dropout", "Gaussian", "ChannelSlice", "DepthToSpace"};
  return std::ranges::any_of(kParts, [&](const char* part) { return kind.find(part) != std::string::npos; });
}

// As in Concatenate(1 - p, p).
bool joins_complements(const Network& network, const Layer& layer) {
  const auto is_complement = [&](size_t own, size_t other) {
    const Layer& source = network.layers[layer.inputs[own]];
    if (source.kind->name != "Rescaling" || source.inputs[0] != layer.inputs[other]) return false;
    Value arguments = source.arguments.resolved();
    return range_of(arguments["scale"]).high == -1 && range_of(arguments["offset"]).low == 1;
  };
  return layer.kind->name == "Concatenate" && layer.inputs.size() == 2 && (is_complement(0, 1) || is_complement(1, 0));
}

OutputRange range_after(const Layer& layer, const std::vector<OutputRange>& inputs) {
  const std::string& kind = layer.kind->name;
  Value arguments = layer.arguments.resolved();
  if (arguments["activation"].is_text()) {
    return activated(lower_case(arguments["activation"].text()), kind == "Activation" ? inputs[0] : OutputRange());
  }
  if (kind == "Softmax") return activated("softmax", {});
  if (kind == "ReLU" && arguments["negative_slope"].number() == 0 && arguments["threshold"].number() == 0) {
    return clamped(inputs[0], arguments["max_value"].is_null() ? kInfinity : arguments["max_value"].number());
  }
  if (kind == "Rescaling") {
    const OutputRange range =
        merged("Add", product_of(inputs[0], range_of(arguments["scale"])), range_of(arguments["offset"]));
    return {range.low, range.high, inputs[0].source};
  }
  if (arguments["function"].text() == "sum") return {};
  if (!only_moves_values(kind)) return layer.kind->arity == Arity::several ? merged(kind, inputs) : OutputRange();
  // Some of a softmax's outputs may all be low.
  const bool drops_classes = kind == "ChannelSlice" && inputs[0].source == Source::softmax &&
                             (arguments["start"].integer() != 0 || !arguments["stop"].is_null());
  return {inputs[0].low, inputs[0].high, drops_classes ? Source::sigmoids : inputs[0].source};
}

}  // namespace

OutputRange output_range(const Network& network) {
  std::vector<OutputRange> ranges(1);
  for (const Layer& layer : std::span(network.layers).subspan(1)) {
    std::vector<OutputRange> inputs;
    for (const size_t input : layer.inputs) inputs.push_back(ranges[input]);
    ranges.push_back(range_after(layer, inputs));
    if (joins_complements(network, layer)) ranges.back().source = Source::softmax;
  }
  return ranges.back();
}

}  // namespace delta::ml
