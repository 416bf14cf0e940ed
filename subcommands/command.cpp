#include "subcommands/command.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/environment.h"
#include "base/log.h"
#include "base/url_secrets.h"
#include "config/json.h"
#include "ml/options/general_options.h"
#include "ml/options/output_options.h"
#include "ml/options/training_options.h"
#include "runs/config/options.h"
#include "runs/config/tracking_options.h"
#include "runs/folder/run_search.h"
#include "runs/tracking/stored_parameters.h"

namespace delta::cli {
namespace {

template <class T>
std::optional<T> read_flag(const Invocation& invocation, std::string_view flag, const config::Type<T>& type) {
  const std::optional<std::string> written = invocation.text(flag);
  if (!written) return std::nullopt;
  try {
    return type.read(config::Value::unquoted(*written));
  } catch (const config::Mismatch& mismatch) {
    throw UsageError(fmt::format("{} must be {}, but got '{}'", flag, type.description.words, *written), mismatch.hint);
  }
}

}  // namespace

std::string Flag::synopsis() const {
  return (short_name.empty() ? name : short_name + ", " + name) + (value_name.empty() ? "" : " " + value_name);
}

std::vector<Flag> operator+(std::vector<Flag> first, const std::vector<Flag>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Flag flag_of(const config::AnyOption& option, std::string value_name) {
  DELTA_ASSERT(!option.flag.empty());
  return {.name = option.flag, .value_name = std::move(value_name), .help = option.help, .key = option.key};
}

std::vector<Flag> data_flags(const ml::DataSections& sections) {
  std::vector<Flag> flags;
  const auto add_key = [&](const std::string& name, const char* value_name, const char* section, const char* key) {
    const std::string full_key = config::dotted(section, key);
    flags.push_back({.name = name, .value_name = value_name, .help = "Sets " + full_key + ".", .key = full_key});
  };
  const auto add = [&](const std::string& name, const char* section, const std::string& what) {
    flags.push_back({.name = name,
                     .value_name = "PATH",
                     .help = what + ": a file, a folder or a quoted glob. Repeats.",
                     .key = config::dotted(section, "files"),
                     .repeats = true});
    add_key(name + "-dir", "DIR", section, "directory");
    add_key(name + "-file-list", "FILE", section, "file_list");
    add_key(name + "-extension", "TEXT", section, "extension");
    add_key(name + "-type", "TYPE", section, "type");
  };
  add("--image", sections.images, "Images");
  flags.push_back({.name = "--mosaic",
                   .help = "Takes neighbouring images as one scene.",
                   .key = config::dotted(sections.images, ml::option::kMosaic.key)});
  flags.push_back({.name = "--resample",
                   .help = "Brings the images to the pixel size that the model was trained on.",
                   .key = config::dotted(sections.images, ml::option::kPixelSize.key),
                   .sets = "model"});
  if (sections.labels == nullptr) return flags;
  add("--label", sections.labels, "Labels");
  flags.push_back(flag_of(ml::option::kQuantity, "NAME"));
  for (const auto& [key, value_name] : {std::pair("field", "NAME"),
                                        {"layer", "NAME"},
                                        {"where", "SQL"},
                                        {"buffer", "METRES"},
                                        {"crs", "CRS"},
                                        {"background", "CLASS|ignore"},
                                        {"aoi", "FILE"}}) {
    add_key(std::string("--label-") + key, value_name, sections.labels, key);
  }
  return flags;
}

std::vector<Flag> debug_flags() {
  std::vector<Flag> flags = {flag_of(ml::option::kStep, ""), flag_of(ml::option::kWatch, "nan|inf|LAYER"),
                             flag_of(ml::option::kTrace, "PASS")};
  for (Flag& flag : flags) flag.repeats = !flag.value_name.empty();
  return flags;
}

std::vector<Flag> prediction_flags() {
  std::vector<Flag> flags = {flag_of(ml::option::kAverageViews, ""), flag_of(ml::option::kPartners, "MODEL"),
                             flag_of(ml::option::kThresholds, "CLASS=P")};
  for (Flag& flag : flags) {
    flag.repeats = !flag.value_name.empty();
    if (flag.repeats) flag.help += " Repeats.";
  }
  return flags;
}

Flag json_flag() { return {"--json", "", "Prints the result as JSON."}; }

Flag params_from_flag() {
  return {"--params-from", "RUN", "Replaces the configs' and flags' values by those of a run folder or mlflow:RUN_ID."};
}

std::vector<Flag> flags_of(const Command& command) {
  std::vector<Flag> flags = command.flags;
  if (!command.takes_nasa_flags) return flags;
  const std::string mlflow = ml::option::kMlflowEnabled.key;
  const std::vector<Flag> nasa_flags = {
      flag_of(ml::option::kEpochs, "N"),
      flag_of(ml::option::kStepsPerEpoch, "N"),
      flag_of(ml::option::kBatchSize, "N"),
      flag_of(ml::option::kDisableMixedPrecision, ""),
      {.name = "--enable-mlflow", .help = "Sends the run to MLflow even if a config says not to.", .key = mlflow},
      {.name = "--disable-mlflow", .help = "Sends nothing to MLflow.", .key = mlflow, .turns_off = true}};
  for (const Flag& flag : nasa_flags) {
    if (std::ranges::count(flags, flag.name, &Flag::name) == 0) flags.push_back(flag);
  }
  return flags;
}

void warn_of_training_flags(const Invocation& invocation) {
  for (const char* flag : {"--epochs", "--steps", "--batch-size"}) {
    if (invocation.has(flag)) log::warning(fmt::format("{} has no effect, as it is for training", flag));
  }
}

std::optional<std::string> Invocation::text(std::string_view flag) const {
  const auto found = flags.find(flag);
  if (found == flags.end() || found->second.empty()) return std::nullopt;
  return found->second.back();
}

std::optional<int64_t> Invocation::integer(std::string_view flag, int64_t low, int64_t high) const {
  return read_flag(*this, flag, config::integer(low, high));
}

std::optional<std::string> Invocation::choice(std::string_view flag, std::vector<std::string> words) const {
  return read_flag(*this, flag, config::one_of(std::move(words)));
}

config::Config Invocation::load_config() const {
  return ml::put_into_effect(config::load_layers(ml::config_schema(), layers));
}

config::Config Invocation::load_training_config() const {
  const std::string source = text(params_from_flag().name).value_or(environment_variable("DELTA_PARAMS_FROM"));
  if (source.empty()) return load_config();
  return ml::put_into_effect(ml::with_stored_parameters(layers, source));
}

std::filesystem::path Invocation::model(const config::Config& config) const {
  if (!operands.empty()) return operands[0];
  if (layers.files.empty())
    throw UsageError("no model is named", "name a model, a run folder, or a config that was trained");
  return ml::run_of_configs(layers, config);
}

void print(std::string_view result) {
  const std::string text = without_url_secrets(std::string(result));
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error("cannot write to standard output", "check the disk or the pipe that it goes to");
  }
}

void print_json(const config::Value& value) { print(config::to_json(value) + "\n"); }

}  // namespace delta::cli
