#include <fmt/core.h>

#include <map>

#include "base/version.h"
#include "subcommands/command_line.h"
#include "subcommands/manual/manual.h"

namespace delta::cli {
namespace {

constexpr const char* kConventions =
    "A word that ends in .yaml or .yml is a config, wherever it stands. Results go to standard output, and progress "
    "and warnings to standard error. The exit status is 0 when done, 1 for wrong input or a failure, 2 for wrong "
    "usage, and 128 plus the signal after an interrupt. A command that is cut short prints no JSON. In JSON, a byte of "
    "a name that is not UTF-8 becomes U+FFFD.";

std::string markdown_cell(std::string_view text) {
  std::string cell;
  bool in_code = false;
  for (const char letter : text) {
    in_code ^= letter == '`';
    if (letter == '|' || (!in_code && (letter == '<' || letter == '*'))) cell += '\\';
    cell += letter;
  }
  return cell;
}

std::string markdown_table(const std::vector<Flag>& flags) {
  if (flags.empty()) return "";
  std::string table = "\n| Flag | Does |\n|---|---|\n";
  for (const Flag& flag : flags)
    table += fmt::format("| {} | {} |\n", markdown_cell("`" + flag.synopsis() + "`"), markdown_cell(flag.help));
  return table;
}

// A line that starts with a dot or an apostrophe would be a request, and a plain hyphen cannot be searched for.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char letter : text) {
    if (letter != '`') line += letter == '\\' ? "\\e" : letter == '-' ? "\\-" : std::string(1, letter);
  }
  return line + "\n";
}

std::string roff_list(const std::vector<Flag>& flags) {
  std::string list;
  for (const Flag& flag : flags) list += ".TP\n.B " + roff(flag.synopsis()) + roff(flag.help);
  return list;
}

// Flags that several commands have are listed at the first, and only named at the others.
class FlagHomes {
 public:
  struct Sorted {
    std::vector<Flag> own;
    std::map<std::string, std::string> elsewhere;  // by the command that lists them
  };

  Sorted sort_out(const Command& command) {
    Sorted sorted;
    for (const Flag& flag : flags_of(command)) {
      const auto [home, is_new] = homes_.emplace(flag.synopsis() + flag.help, command.name);
      if (is_new) {
        sorted.own.push_back(flag);
        continue;
      }
      std::string& names = sorted.elsewhere[home->second];
      names += (names.empty() ? "`" : ", `") + flag.name + "`";
    }
    return sorted;
  }

 private:
  std::map<std::string, std::string> homes_;
};

}  // namespace

std::string command_reference(const std::vector<Command>& commands) {
  std::string page =
      fmt::format("# Commands\n\n{} [config.md](config.md) lists the keys.\n\n## Flags of every command\n{}",
                  kConventions, markdown_table(shared_flags()));
  FlagHomes homes;
  for (const Command& command : commands) {
    const FlagHomes::Sorted flags = homes.sort_out(command);
    page += fmt::format("\n## {0}\n\n{1}\n\n    delta {0} {2}\n{3}", command.name, command.summary, command.usage,
                        markdown_table(flags.own));
    for (const auto& [home, names] : flags.elsewhere) page += fmt::format("\nAs for [{0}](#{0}): {1}.\n", home, names);
  }
  return page;
}

std::string man_page(const std::vector<Command>& commands) {
  std::string page = fmt::format(".TH DELTA 1 \"\" \"delta {}\" \"User Commands\"\n", program_version());
  page += ".SH NAME\ndelta \\- train segmentation networks on satellite imagery, and turn scenes into maps\n";
  page += ".SH SYNOPSIS\n.B delta\n.I COMMAND\n.RI [ ARGUMENTS ]\n.SH DESCRIPTION\n" + roff(kConventions);
  page += ".SH EXAMPLES\n.nf\n" + roff("delta demo") +
          roff("delta train --image scene.tif --label fields.gpkg --label-field crop -o model.delta") +
          roff("delta classify model.delta scene.tif -o map.tif") + ".fi\n";
  page += ".SH OPTIONS\n" + roff_list(shared_flags()) + ".SH COMMANDS\n";
  FlagHomes homes;
  for (const Command& command : commands) {
    const FlagHomes::Sorted flags = homes.sort_out(command);
    page += ".SS " + roff(command.name + " " + command.usage) + roff(command.summary) + roff_list(flags.own);
    for (const auto& [home, names] : flags.elsewhere)
      page += ".PP\n" + roff(fmt::format("As for {}: {}.", home, names));
  }
  return page + ".SH SEE ALSO\n" +
         roff("The manual, in share/doc/delta-geo/ of the installation. Start with docs/tutorial.md.");
}

}  // namespace delta::cli
