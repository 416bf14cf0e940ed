#include "ml/architectures/network_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/collect.h"
#include "base/log.h"
#include "base/wording.h"
#include "config/expressions/unroll.h"
#include "config/layers/includes.h"
#include "config/yaml.h"
#include "data/built_in_files.h"
#include "ml/architectures/composites.h"
#include "ml/networks/layer_kind.h"
#include "ml/options/training_options.h"
#include "ml/tasks/task.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;
using config::Member;
using config::Scope;
using config::Value;

void lay_over(Value& earlier, const Value& later) {
  for (const Member& member : later.members()) earlier[member.key] = member.value;
}

void add_tree(NetworkSource& source, Value tree) {
  config::take_settings(tree, source.settings);
  for (const Member& member : tree.members()) {
    const config::Location& where = member.value.location();
    if (member.key == "layers") {
      source.layers = member.value;
    } else if (member.key != "params" && member.key != "templates") {
      throw where.error(fmt::format("unknown key '{}' in a network", member.key),
                        suggest_name(member.key, {"layers", "params", "templates", "settings", "include"}));
    } else if (!member.value.is_null() && !member.value.is_map()) {
      throw where.error(fmt::format("'{}' must be a map of names, but got {}", member.key, member.value.describe()));
    } else {
      lay_over(member.key == "params" ? source.params : source.templates, member.value);
    }
  }
}

// False if there is no such file. A built-in file includes at most one other.
bool add_built_in(NetworkSource& source, const std::string& name) {
  const auto& files = data::built_in_files();
  const auto file = std::ranges::find(files, "networks/" + name, &data::BuiltInFile::path);
  if (file == files.end()) return false;
  Value tree =
      config::parse_yaml(file->text, {config::Location::named("built-in " + std::string(file->path)).source, 1});
  if (const Value* include = tree.find(config::kInclude.key)) add_built_in(source, include->text());
  std::erase_if(tree.members(), [](const Member& member) { return member.key == config::kInclude.key; });
  add_tree(source, std::move(tree));
  return true;
}

NetworkSource built_in_source(const Value& name, const Value& given) {
  NetworkSource source{.name = lower_case(name.text()), .built_in = true};
  if (!add_built_in(source, source.name + ".yaml") || source.layers.is_null()) {
    throw name.location().error(
        fmt::format("there is no built-in network '{}'", name.text()),
        suggest_name(name.text(), built_in_networks()) + " (a network file's name ends in .yaml)");
  }
  for (const Member& param : given.members()) {
    if (source.params.find(param.key) == nullptr) {
      throw param.value.location().error(fmt::format("the network {} has no param '{}'", source.name, param.key),
                                         suggest_name(param.key, collect(source.params.members(), &Member::key)));
    }
    if (!param.value.is_null()) source.params[param.key] = param.value;
  }
  return source;
}

// NASA DELTA's configs have params that do nothing, so only one that is typed into a command is an error.
void tell_of_idle_param(const Member& param, const std::string& cause, const char* hint) {
  const std::string message = fmt::format("train.network.params.{} has no effect, since {}", param.key, cause);
  if (param.value.location().text().starts_with("--")) throw UsageError(message, hint);
  log::warning(message, hint);
}

// The file's own params win.
NetworkSource file_source(const fs::path& path, const Value& given, const Value& settings) {
  NetworkSource source{.name = path.string()};
  for (Value& tree : config::read_with_includes({path}, "network", settings)) add_tree(source, std::move(tree));
  if (source.layers.is_null()) {
    throw Error(fmt::format("the network '{}' has no 'layers'", source.name), "list its layers under that key");
  }
  for (const Member& param : given.members()) {
    const Value* own = source.params.find(param.key);
    if (own == nullptr) {
      source.params[param.key] = param.value;
    } else if (*own != param.value) {
      tell_of_idle_param(param, own->location().text() + " sets it",
                         "in the network's file, move it to 'settings', which a config can override");
    }
  }
  return source;
}

NetworkSource encoder_source(const config::Config& config, const Value& params) {
  const Value& file = config.value(option::kEncoder);
  Value arguments = Value::map({{"name", "encoder"},
                                {"filename", config::with_expressions_escaped(Value(existing_path(file)))},
                                {"adapt_bands", config.get(option::kAdaptBands)}});
  lay_over(arguments, params);
  Value layers = config::parse_yaml(
      "[Input: {shape: [~, ~, num_bands]}, ~, Conv2D: {filters: num_classes, kernel_size: 1, name: head}, Softmax]");
  layers.items()[1] = Value::map({{"PretrainedUNet", arguments.locate(file.location())}}).locate(file.location());
  return {.name = "a U-Net on " + fs::path(file.text()).filename().string(),
          .built_in = true,
          .layers = layers,
          .is_pretrained = true};
}

NetworkSource named_source(const config::Config& config, const Value& settings, const FileFinder& find_file) {
  const Value& params = config.value(option::kNetworkParams);
  if (const auto layers = config.find(option::kNetworkLayers)) {
    return {.name = "train.network.layers", .layers = *layers, .params = params};
  }
  if (config.find(option::kEncoder)) return encoder_source(config, params);
  if (config.find(option::kNetworkFile))
    return file_source(find_file(config.value(option::kNetworkFile)), params, settings);
  const Value& name = config.value(option::kNetworkName);
  const std::string extension = lower_case(fs::path(name.text()).extension().string());
  if (extension == ".yaml" || extension == ".yml") return file_source(find_file(name), params, settings);
  if (!name.is_null()) return built_in_source(name, params);
  return built_in_source(config.find(option::kPlan) == false ? choose_task(config)->plain_network : "unet", params);
}

void warn_of_unused_params(const NetworkSource& source, const Value& given) {
  const Value users = Value::list({source.layers, source.templates, source.params});
  for (const Member& param : given.members()) {
    bool is_used = config::mentions_variable(users, param.key);
    for_each_value(users, [&](const Value& each) { is_used |= each.is_text() && each.text() == param.key; });
    if (is_used) continue;
    tell_of_idle_param(param, "no layer uses it",
                       "check its spelling; in a run's saved config, the params are filled in already");
  }
}

// The reader of layers knows only its own names.
void check_for_misspelt_templates(const Value& layers, const Value& templates) {
  std::vector<std::string> names = collect(templates.members(), &Member::key);
  for (const config::NamedSchema& word : config::unrolling_words()) names.push_back(word.name);
  for (const config::NamedSchema& composite : composite_layers()) names.push_back(composite.name);
  for (const Value& layer : layers.items()) {
    const config::Component component = config::read_component(layer, "layer");
    const auto is_it = [&](const auto& kind) { return lower_case(kind.name) == lower_case(component.name); };
    if (std::ranges::any_of(layer_kinds(), is_it) || std::ranges::any_of(composite_layers(), is_it)) continue;
    if (!nearest_name(component.name, names)) return;
    throw component.location.error(fmt::format("unknown layer or template '{}'", component.name),
                                   suggest_name(component.name, names));
  }
}

// Gives what `expand` makes in the network's scope.
template <class Expand>
Value in_scope_of(const NetworkSource& source, const Value& bands, const Value& classes, Expand expand) {
  const Value facts = Value::map({{"num_bands", bands}, {"num_classes", classes}});
  Value params = source.params;
  std::erase_if(params.members(), [&](const Member& param) { return facts.find(param.key) != nullptr; });
  config::Budget budget;
  Scope with_settings(budget, Scope::Kind::settings, source.settings);
  Scope with_facts(with_settings, Scope::Kind::facts, facts);
  Scope with_params(with_facts, Scope::Kind::params, params);
  return expand(with_params);
}

}  // namespace

std::vector<std::string> built_in_networks() {
  std::vector<std::string> names;
  for (const data::BuiltInFile& file : data::built_in_files()) {
    NetworkSource source;
    const fs::path path(file.path);
    if (add_built_in(source, path.filename().string()) && !source.layers.is_null())
      names.push_back(path.stem().string());
  }
  return names;
}

NetworkSource network_source(const config::Config& config, ModelLoader load_model, const FileFinder& find_file) {
  // The config's settings are worked out already, and the network's own are not.
  const Value settings = config::with_expressions_escaped(config.value(config::kSettings));
  NetworkSource source = named_source(config, settings, find_file);
  source.load_model = std::move(load_model);
  Value stronger = Value::map({{config::kSettings.key, settings}});
  config::take_settings(stronger, source.settings);
  if (source.built_in) return source;
  lay_over(source.templates, config.value(option::kTemplates));
  warn_of_unused_params(source, config.value(option::kNetworkParams));
  return source;
}

Value unrolled_layers(const NetworkSource& source, const Value& bands, const Value& classes) {
  Value layers = in_scope_of(source, bands, classes, [&](Scope& scope) {
    return config::unroll(source.layers, source.templates, scope, kMostLayers);
  });
  check_for_misspelt_templates(layers, source.templates);
  return with_absolute_files(std::move(layers));
}

std::optional<Value> unrolled_layers(const NetworkSource& source) {
  try {
    return unrolled_layers(source, {}, {});
  } catch (const config::NotKnownYet&) {
    return std::nullopt;
  }
}

Value resolved_params(const NetworkSource& source) {
  Value names = source.params;
  for (Member& param : names.members()) param.value = param.key;
  try {
    return in_scope_of(source, {}, {}, [&](Scope& scope) { return scope.expand(names); });
  } catch (const config::NotKnownYet&) {
    return source.params;
  }
}

Network make_network(const NetworkSource& source, int64_t bands, int64_t classes) {
  return read_layers_with_composites(unrolled_layers(source, bands, classes), source.load_model);
}

NetworkSource source_of(std::string name, const Value& layers) {
  return {.name = std::move(name), .layers = config::with_expressions_escaped(layers)};
}

}  // namespace delta::ml
