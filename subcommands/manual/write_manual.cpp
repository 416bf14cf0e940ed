// Run by the build: writes the man page and the completions into a folder.
#include <iostream>

#include "base/files/atomic_file.h"
#include "subcommands/commands.h"
#include "subcommands/manual/manual.h"

int main(int argc, char** argv) {
  namespace cli = delta::cli;
  if (argc != 2) {
    std::cerr << "usage: write_manual FOLDER\n";
    return 2;
  }
  try {
    const std::filesystem::path folder = argv[1];
    const std::vector<cli::Command> commands = cli::all_commands();
    delta::write_file(folder / "delta.1", cli::man_page(commands));
    delta::write_file(folder / "delta.bash", cli::bash_completions(commands));
    delta::write_file(folder / "_delta", cli::zsh_completions(commands));
    delta::write_file(folder / "delta.fish", cli::fish_completions(commands));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
