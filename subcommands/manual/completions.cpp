#include <fmt/core.h>

#include "base/wording.h"
#include "subcommands/command_line.h"
#include "subcommands/manual/manual.h"

namespace delta::cli {
namespace {

constexpr const char* kBash = R"(_delta() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} flags='' earlier
  for earlier in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $earlier in
{}    esac
  done
  if [[ $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$flags {}" -- "$word")
  elif [[ -z $flags ]]; then
    mapfile -t COMPREPLY < <(compgen -W '{}' -- "$word")
  else
    COMPREPLY=()
  fi
}}
complete -o default -F _delta delta
)";

constexpr const char* kZsh = R"(#compdef delta
local -a commands=(
{})
local -a shared=(
{})
if (( CURRENT == 2 )); then
  _describe command commands
  return
fi
shift words
(( CURRENT-- ))
case $words[1] in
{}esac
)";

std::string names_of(const std::vector<Flag>& flags) {
  std::vector<std::string> names;
  for (const Flag& flag : flags) names.push_back(flag.name);
  return join(names, " ");
}

// In single quotes, with a backslash before each of `special`. An apostrophe stands outside the quotes.
std::string quoted(std::string_view text, std::string_view special) {
  std::string word = "'";
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) word += '\\';
    word += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return word + "'";
}

std::string zsh_specifications(const std::vector<Flag>& flags, const char* line_end) {
  std::string lines;
  for (const Flag& flag : flags) {
    const char* value = flag.value_name.empty() ? "" : flag.implied_value.empty() ? ":value:_files" : "::value:_files";
    for (const std::string& name : {flag.name, flag.short_name}) {
      if (!name.empty()) lines += fmt::format("    '*{}['{}']{}'{}", name, quoted(flag.help, "[]\\"), value, line_end);
    }
  }
  return lines;
}

std::string fish_lines(const std::vector<Flag>& flags, const std::string& condition) {
  std::string lines;
  for (const Flag& flag : flags) {
    lines += fmt::format("complete -c delta{} -l {}{}{} -d {}\n", condition, flag.name.substr(2),
                         flag.short_name.empty() ? "" : " -s " + flag.short_name.substr(1),
                         flag.value_name.empty() ? "" : " -r", quoted(flag.help, "\\"));
  }
  return lines;
}

}  // namespace

std::string bash_completions(const std::vector<Command>& commands) {
  std::string cases;
  std::vector<std::string> names;
  for (const Command& command : commands) {
    cases += fmt::format("      {}) flags=' {}'; break ;;\n", command.name, names_of(flags_of(command)));
    names.push_back(command.name);
  }
  return fmt::format(kBash, cases, names_of(shared_flags()), join(names, " "));
}

std::string zsh_completions(const std::vector<Command>& commands) {
  std::string summaries;
  std::string cases;
  for (const Command& command : commands) {
    summaries += fmt::format("    {}:{}\n", command.name, quoted(command.summary, "\\"));
    cases += fmt::format("  {}) _arguments $shared \\\n{}    '*:file:_files' ;;\n", command.name,
                         zsh_specifications(flags_of(command), " \\\n"));
  }
  return fmt::format(kZsh, summaries, zsh_specifications(shared_flags(), "\n"), cases);
}

std::string fish_completions(const std::vector<Command>& commands) {
  std::string script = fish_lines(shared_flags(), "");
  for (const Command& command : commands) {
    script += fmt::format("complete -c delta -n __fish_use_subcommand -f -a {} -d {}\n", command.name,
                          quoted(command.summary, "\\"));
    script += fish_lines(flags_of(command), fmt::format(" -n '__fish_seen_subcommand_from {}'", command.name));
  }
  return script;
}

}  // namespace delta::cli
