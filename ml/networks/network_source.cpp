#include "ml/networks/network_source.h"

#include <fmt/core.h>

#include <filesystem>
#include <sstream>

#include "base/log.h"
#include "base/wording.h"
#include "config/yaml.h"
#include "data/built_in_files.h"
#include "ml/options/training_options.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Value;

NetworkSource read_source(const Value& file, std::string name) {
  const std::vector<std::string> keys = {"layers", "params"};
  for (const config::Member& member : file.members()) {
    if (member.key != keys[0] && member.key != keys[1]) {
      throw member.value.location().error(fmt::format("unknown key '{}' in a network", member.key),
                                          suggest_name(member.key, keys));
    }
  }
  const Value* layers = file.find("layers");
  const Value* params = file.find("params");
  if (layers == nullptr)
    throw Error(fmt::format("the network '{}' has no 'layers'", name), "list its layers under that key");
  if (params != nullptr && !params->is_null() && !params->is_map()) {
    throw params->location().error("'params' must be a map of names to values, but got " + params->describe());
  }
  return {.name = std::move(name), .layers = *layers, .params = params != nullptr ? *params : Value()};
}

NetworkSource built_in_source(const Value& name, const Value& given) {
  std::vector<std::string> names;
  for (const data::BuiltInFile& file : data::built_in_files()) {
    if (!file.path.starts_with("networks/")) continue;
    names.push_back(fs::path(file.path).stem().string());
    if (names.back() != lower_case(name.text())) continue;
    config::Location start = config::Location::named("built-in " + std::string(file.path));
    start.line = 1;
    NetworkSource source = read_source(config::parse_yaml(file.text, start), names.back());
    source.built_in = true;
    std::vector<std::string> known;
    for (const config::Member& param : source.params.members()) known.push_back(param.key);
    for (const config::Member& param : given.members()) {
      if (source.params.find(param.key) == nullptr) {
        throw param.value.location().error(fmt::format("the network {} has no param '{}'", source.name, param.key),
                                           suggest_name(param.key, known));
      }
      if (!param.value.is_null()) source.params[param.key] = param.value;
    }
    return source;
  }
  throw name.location().error(fmt::format("there is no built-in network '{}'", name.text()),
                              suggest_name(name.text(), names) + " (a network file's name ends in .yaml)");
}

// As in NASA DELTA, the file may be relative to the working directory, and its own params win.
NetworkSource file_source(const Value& written, const Value& given) {
  fs::path path = config::path().read(written);
  std::error_code unreachable;
  if (!fs::exists(path, unreachable) && fs::exists(written.text(), unreachable)) path = written.text();
  NetworkSource source = read_source(config::read_yaml_file(path, "network"), path.string());
  for (const config::Member& param : given.members()) {
    const Value* own = source.params.find(param.key);
    if (own == nullptr) {
      source.params[param.key] = param.value;
    } else if (*own != param.value) {
      log::warning(
          fmt::format("train.network.params.{} has no effect, since {} sets it", param.key, own->location().text()),
          "remove it from the network's file to set it from the config");
    }
  }
  return source;
}

// "{{ 2 * width }}": a product of whole numbers and parameters.
Value evaluate_product(const Value& expression, const Value& params) {
  std::string inside = expression.text().substr(2, expression.text().size() - 4);
  std::erase(inside, ' ');
  std::istringstream factors(inside + "*");
  int64_t product = 1;
  for (std::string word; std::getline(factors, word, '*');) {
    const Value* param = params.find(word);
    const Value factor = Value::unquoted(param != nullptr ? param->text() : word);
    if (factor.kind() != Value::Kind::integer || __builtin_mul_overflow(product, factor.integer(), &product)) {
      throw expression.location().error(fmt::format("cannot work out {}", expression.describe()),
                                        "an expression is a product of whole numbers and params: '{{ 2 * width }}'");
    }
  }
  return Value(product).locate(expression.location());
}

void substitute(Value& value, const Value& params) {
  if (value.is_text() && value.text().starts_with("{{") && value.text().ends_with("}}")) {
    value = evaluate_product(value, params);
  } else if (const Value* param = value.is_text() ? params.find(value.text()) : nullptr) {
    const config::Location used_at = value.location();
    value = *param;
    if (!value.location().source) value.locate(used_at);
  } else {
    for (Value& item : value.items()) substitute(item, params);
    for (config::Member& member : value.members()) substitute(member.value, params);
  }
}

}  // namespace

NetworkSource network_source(const config::Config& config) {
  const Value& params = config.value(option::kNetworkParams);
  if (const auto layers = config.find(option::kNetworkLayers)) {
    return {.name = "train.network.layers", .layers = *layers, .params = params};
  }
  if (config.find(option::kNetworkFile)) return file_source(config.value(option::kNetworkFile), params);
  const Value& name = config.value(option::kNetworkName);
  const std::string extension = lower_case(fs::path(name.text()).extension().string());
  if (extension == ".yaml" || extension == ".yml") return file_source(name, params);
  return built_in_source(name.is_null() ? Value("unet") : name, params);
}

Network make_network(const NetworkSource& source, int64_t bands, int64_t classes) {
  Value params = source.params;
  params["num_bands"] = bands;
  params["num_classes"] = classes;
  Value layers = source.layers;
  substitute(layers, params);
  return read_layers(layers);
}

}  // namespace delta::ml
