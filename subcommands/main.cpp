// Finds the command, runs it, and turns its outcome into an exit status.
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "base/collect.h"
#include "base/files/staging.h"
#include "base/interrupt.h"
#include "base/launcher.h"
#include "base/log.h"
#include "base/monitor.h"
#include "base/system/memory.h"
#include "base/system/modules.h"
#include "base/version.h"
#include "base/wording.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "imagery/gdal/gdal_dataset.h"
#include "imagery/gdal/gdal_store.h"
#include "subcommands/command_line.h"
#include "subcommands/commands.h"
#include "subcommands/ranks.h"

namespace delta::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

std::string version_text() {
  return fmt::format("delta {}\nbackends:  cpu ({}), reference; see 'delta devices' for GPUs\nlibraries: GDAL {}, {}\n",
                     program_version(), join(cpu_instruction_sets()), imagery::gdal_version(), DELTA_LIBRARIES);
}

std::string flag_table(const std::vector<Flag>& flags) {
  std::string table;
  for (const Flag& flag : flags) table += fmt::format("  {:<24} {}\n", flag.synopsis(), flag.help);
  return table;
}

std::string program_help(const std::vector<Command>& commands) {
  std::string help = "delta trains segmentation networks on satellite imagery and turns scenes into maps.\n\n";
  help += "Usage: delta COMMAND [ARGUMENTS]\n\nCommands:\n";
  for (const Command& command : commands) help += fmt::format("  {:<11} {}\n", command.name, command.summary);
  return help + "\n'delta COMMAND --help' shows a command's flags.\n";
}

std::string command_help(const Command& command) {
  const std::string own = command.flags.empty() ? "" : "\nFlags:\n" + flag_table(flags_of(command));
  std::vector<Flag> shared = shared_flags();
  if (!command.takes_config)
    std::erase_if(shared, [](const Flag& flag) { return flag.name == "--config" || flag.name == "--set"; });
  return fmt::format("{}\n\nUsage: delta {} {}\n{}\nFlags of every command:\n{}", command.summary, command.name,
                     command.usage, own, flag_table(shared));
}

const Command& find_command(const std::vector<Command>& commands, const std::string& name) {
  for (const Command& command : commands) {
    if (command.name == name || (!name.empty() && command.other_name == name)) return command;
  }
  throw UsageError(fmt::format("unknown command '{}'", name), suggest_name(name, collect(commands, &Command::name)));
}

// Shared flags may stand before the command, so its name is the first word that is neither one nor a value of one.
std::optional<std::string> take_command_name(std::vector<std::string>& words) {
  const std::vector<Flag> flags = shared_flags();
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (!word->starts_with('-')) {
      const std::string name = *word;
      words.erase(word);
      return name;
    }
    const auto flag = std::ranges::find(flags, *word, &Flag::name);
    if (flag != flags.end() && !flag->value_name.empty() && word + 1 != words.end()) ++word;
  }
  return std::nullopt;
}

void set_up_log(const Invocation& invocation) {
  if (invocation.has("--no-color")) log::disable_color();
  if (invocation.has("--verbose")) {
    log::set_level(invocation.flags.at("--verbose").size() > 1 ? log::Level::debug : log::Level::verbose);
  }
  if (invocation.has("--quiet")) log::set_level(log::Level::quiet);
}

void check_operands(const Command& command, const Invocation& invocation) {
  const std::vector<std::string>& operands = invocation.operands;
  const std::string usage = fmt::format("usage: delta {} {}", command.name, command.usage);
  if (!command.takes_config && invocation.has_config())
    throw UsageError(fmt::format("'delta {}' takes no config", command.name), usage);
  if (operands.size() < command.least_operands) {
    throw UsageError(fmt::format("'delta {}' needs more arguments", command.name), usage);
  }
  if (operands.size() > command.most_operands) {
    throw UsageError(fmt::format("'delta {}' did not expect '{}'", command.name, operands[command.most_operands]),
                     "a config's name ends in .yaml, and a glob needs quotes; " + usage);
  }
}

int run(const std::vector<std::string>& arguments) {
  std::vector<std::string> words = arguments;
  const std::vector<Command> commands = all_commands();
  const auto has = [&](const char* word) { return std::ranges::find(words, word) != words.end(); };
  std::optional<std::string> name = take_command_name(words);
  if (name == "help") {
    name = take_command_name(words);
    words.emplace_back("--help");
  }
  if (has("--no-color")) log::disable_color();
  const bool only_asks = has("--version") || has("--help") || has("-h");
  if (!start_rank(only_asks ? "" : name.value_or(""), arguments)) return 0;
  if (only_asks) {
    print(has("--version") ? version_text()
          : name           ? command_help(find_command(commands, *name))
                           : program_help(commands));
    return 0;
  }
  if (!name)
    throw UsageError("no command was given", "'delta --help' lists the commands, and 'delta demo' shows them at work");

  const Command& command = find_command(commands, *name);
  const Invocation invocation = parse_arguments(command, words);
  set_up_log(invocation);
  check_operands(command, invocation);
  if (invocation.has("--monitor") && !monitor::is_child() && launcher_size() == 1) {
    return monitor::run(own_program(), arguments);
  }
  run_on_ranks(command, invocation);
  return 0;
}

int exit_status_of(const std::vector<std::string>& arguments) {
  try {
    return run(arguments);
  } catch (const Interrupted& interrupt) {
    log::note("Interrupted.");
    return interrupt.exit_status();
  } catch (const UsageError& error) {
    report_failure(error.what(), error.hint());
    return kWrongUsage;
  } catch (const Error& error) {
    report_failure(error.what(), error.hint());
  } catch (const std::bad_alloc&) {
    report_failure("out of memory", "use smaller tiles or batches, or close other programs");
  } catch (const std::system_error& error) {
    const bool lacks_thread = error.code() == std::errc::resource_unavailable_try_again;
    report_failure(lacks_thread ? "cannot start another thread" : error.what(),
                   lacks_thread ? "lower --threads, or raise the limits on memory and processes" : "");
  } catch (const std::exception& error) {
    report_failure(error.what(), "this is a fault in delta; please report it with the command that you ran");
  }
  return kFailure;
}

}  // namespace
}  // namespace delta::cli

int main(int argc, char** argv) {
  delta::catch_signals();
  delta::economise_thread_memory();
  // The first call notes the time, and must come before any thread.
  delta::monitor::command_start();
  delta::use_object_store(delta::imagery::gdal_object_store());
  const int status = delta::cli::exit_status_of({argv + 1, argv + argc});
  delta::cli::end_rank(status);
  delta::remove_local_copies();
#ifndef DELTA_SANITIZED
  // Every file is closed by now, and the libraries' tidying up would add a twentieth to a short run.
  std::fflush(nullptr);
  std::_Exit(status);
#endif
  return status;
}
