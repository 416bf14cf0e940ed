// Reference pages, the man page and shell completions, from the declarations of commands and layers.
#pragma once

#include "subcommands/command.h"

namespace delta::cli {

std::string command_reference(const std::vector<Command>& commands);
std::string layer_reference();
std::string man_page(const std::vector<Command>& commands);

std::string bash_completions(const std::vector<Command>& commands);
std::string zsh_completions(const std::vector<Command>& commands);
std::string fish_completions(const std::vector<Command>& commands);

}  // namespace delta::cli
