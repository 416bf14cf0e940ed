#include "subcommands/command_line.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/wording.h"
#include "ml/options/general_options.h"
#include "runs/config/options.h"

namespace delta::cli {
namespace {

// A flag with its value, or an operand, which has no flag.
struct Word {
  const Flag* flag;
  std::string value;
};

[[noreturn]] void refuse_flag(const std::string& word, const Command& command, const std::vector<Flag>& flags) {
  std::vector<std::string> names;
  for (const Flag& flag : flags) names.push_back(flag.name);
  const std::string name = word.substr(0, word.find('='));
  const std::string as_long = name.starts_with("--") ? name : "-" + name;
  throw UsageError(fmt::format("'delta {}' has no flag {}", command.name, name),
                   nearest_name(as_long, names) ? suggest_name(as_long, names)
                                                : fmt::format("'delta {} --help' lists the flags", command.name));
}

[[noreturn]] void refuse_without_value(const Flag& flag) {
  throw UsageError(fmt::format("{} needs a value", flag.name), fmt::format("write {} {}", flag.name, flag.value_name));
}

// Order matters between configs and between overrides, so the words are kept as they came.
std::vector<Word> split_words(const Command& command, const std::vector<Flag>& flags, std::vector<std::string> words) {
  CLI::App parser;
  parser.set_help_flag();
  parser.allow_extras();
  std::map<const CLI::Option*, const Flag*> flag_behind;
  for (const Flag& flag : flags) {
    const std::string names = flag.short_name.empty() ? flag.name : flag.short_name + "," + flag.name;
    CLI::Option* option = flag.value_name.empty() ? parser.add_flag(names)->disable_flag_override()
                                                  : parser.add_option(names)->type_name(flag.value_name);
    flag_behind[option->take_all()] = &flag;
  }
  std::vector<std::string> operands;
  flag_behind[parser.add_option("operands", operands)] = nullptr;

  std::ranges::reverse(words);
  try {
    parser.parse(words);
  } catch (const CLI::ParseError& problem) {
    for (const Flag& flag : flags) {
      const bool lacks_value =
          std::string_view(problem.what()).starts_with(flag.name + ":") && !flag.value_name.empty();
      if (lacks_value) refuse_without_value(flag);
    }
    throw UsageError(problem.what(), fmt::format("usage: delta {} {}", command.name, command.usage));
  }
  for (const std::string& extra : parser.remaining()) {
    if (extra != "--") refuse_flag(extra, command, flags);
  }
  std::vector<Word> split;
  std::map<const CLI::Option*, size_t> taken;
  for (const CLI::Option* option : parser.parse_order()) {
    split.push_back({flag_behind.at(option), option->results().at(taken[option]++)});
  }
  return split;
}

void add_override(Invocation& invocation, const Flag& flag, const std::string& written) {
  const config::Location where = config::Location::named(flag.name);
  // A flag's value is never null, and every type reads its values from text too.
  config::Value value = config::Value::unquoted(written, where);
  if (value.is_null()) value = config::Value(written).locate(where);
  if (flag.repeats && invocation.flags[flag.name].size() > 1) {
    value = config::list_of(invocation.flags[flag.name]).locate(where);
  }
  try {
    config::Config(ml::config_schema()).apply(flag.key, value);
  } catch (const Error& error) {
    throw UsageError(error.what(), error.hint());
  }
  invocation.layers.overrides.push_back({flag.key, value});
}

void add_flag(Invocation& invocation, const Flag& flag, const std::string& value) {
  if (!flag.value_name.empty() && (value.empty() || value.starts_with("--"))) refuse_without_value(flag);
  invocation.flags[flag.name].push_back(value);
  if (flag.name == "--config") invocation.layers.files.emplace_back(value);
  if (flag.name == "--set") invocation.layers.overrides.push_back(config::parse_assignment(value));
  const std::string switched = !flag.sets.empty() ? flag.sets : flag.turns_off ? "false" : "true";
  if (!flag.key.empty()) add_override(invocation, flag, flag.value_name.empty() ? switched : value);
}

bool is_config(const std::string& word) {
  const std::string name = lower_case(word);
  return name.ends_with(".yaml") || name.ends_with(".yml");
}

std::vector<std::string> with_implied_values(std::vector<std::string> words, const std::vector<Flag>& flags) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto flag = std::ranges::find(flags, *word, &Flag::name);
    if (flag == flags.end() || flag->implied_value.empty()) continue;
    if (word + 1 == words.end() || word[1].starts_with('-') || is_config(word[1])) *word += "=" + flag->implied_value;
  }
  return words;
}

// Tuning services pass each value as --name=value. No flag has a dot, so such a name is a config's key.
std::vector<std::string> with_keys_as_settings(std::vector<std::string> words) {
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    const size_t equals = word->find('=');
    if (word->starts_with("--") && equals != std::string::npos && word->find('.') < equals)
      word->replace(0, 2, "--set=");
  }
  return words;
}

}  // namespace

std::vector<Flag> shared_flags() {
  return {
      {.name = "--config", .value_name = "FILE", .help = "A config; so is any word ending in .yaml. Later ones win."},
      {.name = "--set",
       .value_name = "KEY=VALUE",
       .help = "Sets a config key, as in train.seed=3; so does --train.seed=3. Repeats."},
      flag_of(ml::option::kThreads, "N"),
      flag_of(ml::option::kGpus, "N"),
      {.name = "--overwrite", .help = "Replaces outputs that exist."},
      {.name = "--monitor",
       .help = "Starts the command again after a crash or a kill; training goes on from its checkpoint."},
      {.name = "--no-mpi", .help = "Works alone, although mpirun or srun has started several tasks."},
      {.name = "--verbose",
       .help = "Says what was read and decided; -vv also what the compiler chose.",
       .short_name = "-v"},
      {.name = "--quiet", .help = "Shows only results, warnings and errors.", .short_name = "-q"},
      {.name = "--no-color", .help = "Plain messages, as with NO_COLOR."},
      {.name = "--version", .help = "Shows the version, backends and libraries."},
      {.name = "--help", .help = "Shows this help.", .short_name = "-h"},
  };
}

Invocation parse_arguments(const Command& command, const std::vector<std::string>& words) {
  const std::vector<Flag> flags = shared_flags() + flags_of(command);
  Invocation invocation;
  for (const Word& word : split_words(command, flags, with_implied_values(with_keys_as_settings(words), flags))) {
    if (word.flag != nullptr) {
      add_flag(invocation, *word.flag, word.value);
    } else if (is_config(word.value) && !(command.takes_network && invocation.operands.empty())) {
      invocation.layers.files.emplace_back(word.value);
    } else {
      invocation.operands.push_back(word.value);
    }
  }
  return invocation;
}

}  // namespace delta::cli
