// The program's commands. Each is defined in the file of its name, except that evaluate is with classify.
#pragma once

#include "subcommands/command.h"

namespace delta::cli {

Command assess_command();
Command benchmark_command();
Command build_command();
Command classify_command();
Command data_command();
Command demo_command();
Command devices_command();
Command dump_command();
Command evaluate_command();
Command export_command();
Command info_command();
Command mlflow_ui_command();
Command review_command();
Command send_command();
Command test_command();
Command train_command();
Command validate_command();

// In the order that --help shows.
inline std::vector<Command> all_commands() {
  return {train_command(),     classify_command(), test_command(),      evaluate_command(), review_command(),
          assess_command(),    info_command(),     export_command(),    validate_command(), build_command(),
          data_command(),      dump_command(),     benchmark_command(), devices_command(),  demo_command(),
          mlflow_ui_command(), send_command()};
}

}  // namespace delta::cli
