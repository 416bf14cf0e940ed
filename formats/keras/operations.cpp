#include "formats/keras/operations.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/wording.h"

namespace delta::ml::keras {
namespace {

using config::Value;
using Numbers = std::vector<double>;

Error only(const char* supported) { return Error(fmt::format("is only supported {}", supported)); }

// One number, or one for each channel.
Numbers numbers_in(const Value& constant) {
  if (constant.is_numeric()) return {constant.number()};
  if (constant.items().size() == 1) return numbers_in(constant.items()[0]);
  if (constant.items().empty() || !std::ranges::all_of(constant.items(), &Value::is_numeric)) {
    throw only("with one number, or one for each channel");
  }
  Numbers numbers;
  for (const Value& item : constant.items()) numbers.push_back(item.number());
  return numbers;
}

struct Call {
  const OperationCall& given;
  const AddLayer& add;
  std::set<size_t>& squeezed;
  // Without its module, as "truediv" for "math.truediv".
  std::string name = given.function.substr(given.function.rfind('.') + 1);

  Operand operand(const std::string& key) const {
    return given.others.contains(key) ? given.others.at(key) : Operand();
  }
  Value constant(const std::string& key) const {
    if (operand(key).layer) throw Error(fmt::format("needs a constant as '{}'", key));
    return operand(key).constant;
  }
  size_t input() const {
    if (given.first.size() != 1 || !given.first[0].layer) throw only("on one image");
    return *given.first[0].layer;
  }
  // That input, which must have its axis of channels.
  size_t image() const {
    if (squeezed.contains(input())) throw only("on an image that has an axis of channels");
    return input();
  }
  bool is_along_channels(const char* key = "axis") const {
    const Value axis = constant(key);
    return !axis.is_null() && (numbers_in(axis) == Numbers{-1} || numbers_in(axis) == Numbers{3});
  }

  size_t layer(const std::string& kind, std::vector<size_t> inputs, std::vector<config::Member> arguments = {}) const {
    const auto count = std::ranges::count_if(inputs, [&](size_t each) { return squeezed.contains(each); });
    if (count != 0 && count != std::ssize(inputs)) throw only("on images that have the same axes");
    return with_axis(count == 0, add(kind, Value::map(std::move(arguments)), std::move(inputs)));
  }
  size_t with_axis(bool has_axis, size_t result) const {
    if (has_axis) squeezed.erase(result);
    if (!has_axis) squeezed.insert(result);
    return result;
  }
  size_t activated(size_t x, const std::string& function) const {
    return layer("Activation", {x}, {{"activation", function}});
  }
  size_t rescaled(size_t x, const Numbers& scale, const Numbers& offset) const {
    return layer("Rescaling", {x}, {{"scale", config::list_of(scale)}, {"offset", config::list_of(offset)}});
  }
  size_t filled(size_t like, const Value& value) const { return rescaled(like, {0}, numbers_in(value)); }
};

size_t combine(const Call& call) {
  static const std::map<std::string, std::string> kinds = {
      {"add", "Add"},       {"subtract", "Subtract"}, {"multiply", "Multiply"}, {"truediv", "Divide"},
      {"divide", "Divide"}, {"realdiv", "Divide"},    {"maximum", "Maximum"},   {"minimum", "Minimum"}};
  const std::string& kind = kinds.at(call.name);
  const Operand left = call.given.first.at(0);
  const Operand right = call.operand("y");
  if (left.layer && right.layer) return call.layer(kind, {*left.layer, *right.layer});
  if (!left.layer && !right.layer) throw only("on an image");
  const size_t x = left.layer ? *left.layer : *right.layer;
  const Value& constant = left.layer ? right.constant : left.constant;
  if (kind == "Maximum" || kind == "Minimum" || (kind == "Divide" && right.layer)) {
    return call.layer(kind, {call.filled(x, constant), x});
  }
  Numbers numbers = numbers_in(constant);
  for (double& number : numbers)
    number = kind == "Divide" ? 1 / number : kind == "Subtract" && left.layer ? -number : number;
  if (kind == "Multiply" || kind == "Divide") return call.rescaled(x, numbers, {0});
  return call.rescaled(x, {kind == "Subtract" && right.layer ? -1.0 : 1.0}, numbers);
}

size_t add_bias(const Call& call) {
  if (call.constant("data_format").text().starts_with("NC")) throw only("with the channels last");
  return call.rescaled(call.image(), {1}, numbers_in(call.constant("bias")));
}

size_t log_of_one_more(const Call& call) { return call.activated(call.rescaled(call.input(), {1}, {1}), "log"); }

size_t power(const Call& call) {
  const double exponent = call.name == "square" ? 2 : call.constant("y").number();
  if (exponent == 0.5) return call.activated(call.input(), "sqrt");
  if (!(exponent >= 2 && exponent <= 8) || exponent != std::floor(exponent)) {
    throw only("for a square root, or a whole exponent from 2 to 8");
  }
  return call.layer("Multiply", std::vector(static_cast<size_t>(exponent), call.input()));
}

size_t change_sign(const Call& call) {
  const size_t negated = call.rescaled(call.input(), {-1}, {0});
  return call.name == "abs" ? call.layer("Maximum", {call.input(), negated}) : negated;
}

size_t clip(const Call& call) {
  const size_t x = call.input();
  const size_t lowered = call.layer("Minimum", {x, call.filled(x, call.constant("clip_value_max"))});
  return call.layer("Maximum", {lowered, call.filled(x, call.constant("clip_value_min"))});
}

size_t activate(const Call& call) {
  const std::string& name = call.name;
  if (name == "leaky_relu") {
    const Value alpha = call.constant("alpha");
    return call.layer("LeakyReLU", {call.input()}, {{"alpha", alpha.is_null() ? Value(0.2) : alpha}});
  }
  if (name.ends_with("softmax")) {
    if (!call.constant("axis").is_null() && !call.is_along_channels()) throw only("over the channels");
    return call.activated(call.image(), name);
  }
  if (!call.constant("beta").is_null() && call.constant("beta").number() != 1) throw only("with a beta of 1");
  const bool is_by_tanh = call.constant("approximate") == Value(true);
  return call.activated(call.input(), name == "exp" ? "exponential" : is_by_tanh ? "gelu_tanh" : name);
}

size_t pass_on(const Call& call) { return call.activated(call.input(), "linear"); }

size_t cast(const Call& call) {
  const bool stays_float = call.constant("dtype").text().find("float") != std::string::npos;
  return stays_float ? pass_on(call) : call.layer(kWholeCastKind, {call.input()});
}

size_t change_axes(const Call& call) {
  const bool adds = call.name == "expand_dims";
  if (!call.is_along_channels() || call.squeezed.contains(call.input()) != adds) throw only("for the axis of channels");
  return call.with_axis(adds, pass_on(call));
}

size_t join(const Call& call) {
  std::vector<size_t> inputs;
  for (const Operand& each : call.given.first) {
    if (!each.layer || call.squeezed.contains(*each.layer) != (call.name == "stack")) throw only("on images");
    inputs.push_back(*each.layer);
  }
  if (call.name != "add_n" && !call.is_along_channels()) throw only("along the channels");
  return call.with_axis(
      true, inputs.size() == 1 ? pass_on(call) : call.layer(call.name == "add_n" ? "Add" : "Concatenate", inputs));
}

size_t reduce(const Call& call) {
  const std::string function = call.name.substr(call.name.find('_') + 1);
  const bool keeps_axes = call.constant("keepdims") == Value(true);
  if (call.is_along_channels()) {
    return call.with_axis(keeps_axes, call.layer("ChannelPooling", {call.image()}, {{"function", function}}));
  }
  if (call.constant("axis") != Value::list({1, 2}) || (function != "mean" && function != "max")) {
    throw only("over the channels, or as a mean or maximum over rows and columns together");
  }
  return call.layer(function == "max" ? "GlobalMaxPooling2D" : "GlobalAveragePooling2D", {call.image()},
                    {{"keepdims", keeps_axes}});
}

bool is_ellipsis(const Value& part) { return part.at("class_name").text() == "__ellipsis__"; }

bool takes_all(const Value& part) {
  return part.is_map() && std::ranges::all_of(part.members(), [](const auto& each) { return each.value.is_null(); });
}

size_t pick_channel(const Call& call, size_t x, const Value& index) {
  if (index.kind() != Value::Kind::integer) throw only("for picking channels and cropping");
  const int64_t channel = index.integer();
  return call.layer("ChannelSlice", {x}, {{"start", channel}, {"stop", channel == -1 ? Value() : Value(channel + 1)}});
}

size_t gather(const Call& call) {
  if (!call.is_along_channels()) throw only("along the channels");
  const Value indices = call.constant("indices");
  if (indices.items().empty()) return call.with_axis(false, pick_channel(call, call.image(), indices));
  std::vector<size_t> channels;
  for (const Value& index : indices.items()) channels.push_back(pick_channel(call, call.image(), index));
  return channels.size() == 1 ? channels[0] : call.layer("Concatenate", channels);
}

size_t reshaped(const Call& call, Value shape) {
  return call.with_axis(true, call.layer("Reshape", {call.input()}, {{"target_shape", std::move(shape)}}));
}

size_t reshape(const Call& call) {
  Value shape = call.constant("shape");
  if (shape.items().size() < 3 || shape.items()[0] != Value(int64_t{-1})) throw only("with -1 for the batch's size");
  shape.items().erase(shape.items().begin());
  return reshaped(call, std::move(shape));
}

size_t resize(const Call& call) {
  const std::vector<Value> size = call.constant("size").items();
  const Value method = call.constant("method");
  if (size.size() != 2 || call.given.function != "image.resize" || call.constant("antialias") == Value(true) ||
      call.constant("preserve_aspect_ratio") == Value(true)) {
    throw only("to a fixed size, without antialiasing");
  }
  return call.layer(
      "Resizing", {call.image()},

      {{"height", size[0]}, {"width", size[1]}, {"interpolation", method.is_null() ? Value("bilinear") : method}});
}

// As in x[..., :3], x[:, :, :, 0], x[:, 1:-1, 1:-1], band[..., None] and weights[:, None, None, :].
size_t slice(const Call& call) {
  const Value whole = Value::map();
  std::vector<Value> parts = call.constant("slice_spec").items();
  if (const auto found = std::ranges::find_if(parts, is_ellipsis); found != parts.end() && parts.size() <= 5) {
    const size_t missing = 5 - parts.size();
    parts.insert(parts.erase(found), missing, whole);
  }
  if (parts.empty() || parts.size() > 4) throw only("for picking channels and cropping");
  parts.resize(4, whole);
  if (call.squeezed.contains(call.input()) && parts[3].is_null() &&
      std::all_of(parts.begin(), parts.end() - 1, takes_all)) {
    return call.with_axis(true, pass_on(call));
  }
  if (takes_all(parts[0]) && parts[1].is_null() && parts[2].is_null() && takes_all(parts[3]))
    return reshaped(call, Value::list({1, 1, -1}));
  Value margins = Value::list();
  for (const Value& part : {parts[1], parts[2]}) {
    const Value& start = part.at("start");
    const Value& stop = part.at("stop");
    const bool is_margin = part.is_map() && part.at("step").is_null() && !start.is_list() && start.integer() >= 0 &&
                           (stop.is_null() || stop.integer() < 0);
    if (!is_margin || !takes_all(parts[0])) throw only("for picking channels and cropping");
    margins.items().push_back(Value::list({start.integer(), -stop.integer()}));
  }
  const size_t x = takes_all(parts[1]) && takes_all(parts[2])
                       ? call.image()
                       : call.layer("Cropping2D", {call.image()}, {{"cropping", margins}});
  if (parts[3].is_map()) return call.layer("ChannelSlice", {x}, parts[3].members());
  return call.with_axis(false, pick_channel(call, x, parts[3]));
}

size_t pad(const Call& call) {
  const std::vector<Value> sides = call.constant("paddings").items();
  const Value none = Value::list({0, 0});
  if (sides.size() != 4 || sides[0] != none || sides[3] != none) throw only("for rows and columns");
  const Numbers rows = numbers_in(sides[1]);
  const Numbers columns = numbers_in(sides[2]);
  const std::string mode = lower_case(call.constant("mode").text());
  const std::vector<config::Member> margins = {{"padding", Value::list({sides[1], sides[2]})}};
  if (mode == "reflect" && rows.front() == rows.back() && columns.front() == columns.back()) {
    const Value even = Value::list({static_cast<int64_t>(columns[0]), static_cast<int64_t>(rows[0])});
    return call.layer("ReflectionPadding2D", {call.image()}, {{"padding", even}});
  }
  if (mode == "symmetric" && std::max(std::ranges::max(rows), std::ranges::max(columns)) <= 1) {
    return call.layer("EdgePadding2D", {call.image()}, margins);
  }
  if (mode == "reflect" || mode == "symmetric" || call.constant("constant_values").number() != 0) {
    throw only("with zeros, an even reflection, or a symmetric padding of one pixel");
  }
  return call.layer("ZeroPadding2D", {call.image()}, margins);
}

size_t depth_to_space(const Call& call) {
  if (call.constant("data_format").text().starts_with("NC")) throw only("with the channels last");
  return call.layer("DepthToSpace", {call.image()}, {{"block_size", call.constant("block_size")}});
}

size_t compare(const Call& call) {
  if (!call.constant("y").is_numeric()) throw only("between an image and a number");
  return call.layer(kThresholdKind, {call.input()},
                    {{"level", call.constant("y")},
                     {"includes_level", call.name.ends_with("equal")},
                     {"marks_lower", call.name.starts_with("less")}});
}

size_t choose_number(const Call& call) {
  const Value marked = call.constant("x");
  const Value other = call.constant("y");
  if (!marked.is_numeric() || !other.is_numeric() || marked.number() <= other.number())
    throw only("with a higher and a lower number, as in tf.where(p > 0.5, 1, 0)");
  return call.rescaled(call.layer(kWholeCastKind, {call.input()}), {marked.number() - other.number()},
                       {other.number()});
}

size_t round_off(const Call& call) { return call.layer(kRoundKind, {call.input()}); }

size_t choose_highest(const Call& call) {
  if (!call.is_along_channels()) throw only("over the channels");
  return call.with_axis(false, call.layer(kArgMaxKind, {call.image()}));
}

struct Rule {
  size_t (*translate)(const Call&);
  std::set<std::string> functions;
};

}  // namespace

bool is_operation(const std::string& kind) {
  return kind == "TFOpLambda" || kind == "SlicingOpLambda" || kind == "TensorFlowOpLayer";
}

size_t add_operation(const OperationCall& given, const AddLayer& add, std::set<size_t>& squeezed) {
  static const std::vector<Rule> rules = {
      {combine, {"add", "subtract", "multiply", "truediv", "divide", "realdiv", "maximum", "minimum"}},
      {add_bias, {"bias_add"}},
      {log_of_one_more, {"log1p"}},
      {gather, {"gather"}},
      {reshape, {"reshape"}},
      {resize, {"resize"}},
      {choose_number, {"where"}},
      {power, {"pow", "square"}},
      {change_sign, {"negative", "abs"}},
      {clip, {"clip_by_value"}},
      {activate,
       {"relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "swish", "sigmoid", "tanh", "softplus",
        "softsign", "exp", "log", "sqrt", "softmax", "log_softmax"}},
      {pass_on, {"identity", "convert_to_tensor"}},
      {cast, {"cast"}},
      {change_axes, {"expand_dims", "squeeze"}},
      {join, {"concat", "stack", "add_n"}},
      {reduce, {"reduce_mean", "reduce_max", "reduce_min", "reduce_sum"}},
      {slice, {"getitem"}},
      {pad, {"pad"}},
      {depth_to_space, {"depth_to_space"}},
      {compare, {"greater", "greater_equal", "less", "less_equal"}},
      {round_off, {"round"}},
      {choose_highest, {"argmax"}}};
  const Call call{given, add, squeezed};
  for (const Rule& rule : rules) {
    if (!given.first.empty() && rule.functions.contains(call.name)) return rule.translate(call);
  }
  throw Error("is not supported", "docs/foreign-models.md lists the functions that are");
}

}  // namespace delta::ml::keras
