// delta mlflow_ui: tells NASA DELTA's users where their runs are recorded.
#include <fmt/core.h>

#include "ml/options/nasa_options.h"
#include "subcommands/commands.h"

namespace delta::cli {

Command mlflow_ui_command() {
  return {.name = "mlflow_ui",
          .summary = "Says where runs are recorded, as delta keeps no MLflow store.",
          .usage = "",
          .run = [](const Invocation&) {
            print(fmt::format("There is no MLflow store to show; {}.\n", ml::kWhereRunsAreRecorded));
          }};
}

}  // namespace delta::cli
