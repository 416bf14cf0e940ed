// What a command takes and what it was given, described without the argument parser.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/layers/layering.h"
#include "ml/options/data_options.h"

namespace delta::cli {

struct Flag {
  std::string name;        // "--output"
  std::string value_name;  // "FILE"; empty for a switch
  std::string help;
  std::string short_name;  // "-o"
  // The config key that the flag sets, if any. One that repeats sets it to a list.
  std::string key;
  bool repeats = false;
  // Makes the value optional: the flag takes this one unless a word that is no flag or config follows.
  std::string implied_value;
  // A switch that sets its key to false.
  bool turns_off = false;
  // Or to this.
  std::string sets;

  // "-o, --output FILE"
  std::string synopsis() const;
};

std::vector<Flag> operator+(std::vector<Flag> first, const std::vector<Flag>& second);

// The flag that an option declares.
Flag flag_of(const config::AnyOption& option, std::string value_name);

// --image and --label, and NASA DELTA's --image-dir and its kin, for these sections of the config.
std::vector<Flag> data_flags(const ml::DataSections& sections);

// --step, --watch and --trace, for commands that run a network.
std::vector<Flag> debug_flags();

// --tta, --with and --threshold, which decide what a map holds.
std::vector<Flag> prediction_flags();

Flag json_flag();

// For commands that call load_training_config().
Flag params_from_flag();

struct Invocation {
  // The words that are neither flags nor configs.
  std::vector<std::string> operands;
  // The configs, --set and flags that have keys, in the order given.
  config::Layers layers;
  std::map<std::string, std::vector<std::string>, std::less<>> flags;

  bool has(std::string_view flag) const { return flags.contains(flag); }
  std::optional<std::string> text(std::string_view flag) const;
  std::optional<int64_t> integer(std::string_view flag, int64_t low, int64_t high) const;
  // One of `words`.
  std::optional<std::string> choice(std::string_view flag, std::vector<std::string> words) const;
  bool overwrite() const { return has("--overwrite"); }

  // Whether a config is named, or a key is set with --set.
  bool has_config() const { return !layers.files.empty() || has("--set"); }

  config::Config load_config() const;
  // The same, with the parameters that --params-from or DELTA_PARAMS_FROM names in place of the local ones.
  config::Config load_training_config() const;
  // The first operand, or else the newest finished run of the configs.
  std::filesystem::path model(const config::Config& config) const;
};

struct Command {
  std::string name;
  std::string summary;
  std::string usage;  // what follows the name: "MODEL [IMAGE...] [-o MAP]"
  // Besides those that every command takes.
  std::vector<Flag> flags;
  size_t least_operands = 0;
  size_t most_operands = 0;
  // The first operand is a network, so it is no config even if it ends in .yaml.
  bool takes_network = false;
  bool takes_config = true;
  std::string other_name;
  // Those that all of NASA DELTA's commands take, so that a script may pass the same ones to each.
  bool takes_nasa_flags = false;
  // Throws Error, UsageError or Interrupted.
  std::function<void(const Invocation&)> run;
};

// The command's own, and then those of NASA DELTA's that it takes and does not declare itself.
std::vector<Flag> flags_of(const Command& command);

// For a command that takes --epochs and its kin only so that NASA DELTA's scripts run.
void warn_of_training_flags(const Invocation& invocation);

// Writes results to standard output, without secrets, and throws if they do not arrive.
void print(std::string_view text);
void print_json(const config::Value& value);

}  // namespace delta::cli
