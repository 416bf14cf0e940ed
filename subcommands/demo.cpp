// delta demo: trains on generated scenes, and maps one that it has not seen.
#include "workflows/demo/demo.h"
#include "base/environment.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/system/terminal.h"
#include "ml/metrics/score_report.h"
#include "subcommands/commands.h"
#include "workflows/demo/comparison.h"

namespace delta::cli {
namespace {

constexpr const char* kClosingWords = R"(
The data is synthetic, so these scores say nothing about real imagery. Forest and
vineyard have the same colours, as do roads and buildings: the network tells them
apart by texture and shape.

  {}: the image, the truth and the map, side by side
  {}: the map, for QGIS
  {}: a config to copy for your own data

The same by hand:
  delta train {} -o model.delta
  delta classify model.delta {} -o map.tif
)";

// Draws the middle of the scene, if standard output is a colour terminal that is wide enough.
void draw_in_terminal(const ml::DemoResult& result) {
  const int columns = terminal_columns(StandardStream::output);
  if (columns < 60) return;
  if (!environment_variable("NO_COLOR").empty() || environment_variable("TERM") == "dumb") return;
  constexpr int64_t kShrink = 3;
  const int64_t panel = std::min(48, (columns - 3) / 3);
  const int64_t corner = (result.landscape.size.rows - panel * kShrink) / 2;
  const imagery::Window middle{corner, corner, panel * kShrink, panel * kShrink};
  const bool true_color =
      environment_variable("COLORTERM") == "truecolor" || environment_variable("COLORTERM") == "24bit";
  print(fmt::format("\n{:<{}} {:<{}} map\n", "image (its middle)", panel, "truth", panel));
  print(ml::as_half_blocks(ml::draw_comparison(result.landscape, result.classes, middle, kShrink, 1), true_color));
  print(ml::legend_line(ml::landscape_classes(), true_color));
}

void run_demo(const Invocation& invocation) {
  const ml::DemoResult result =
      ml::run_demo(invocation.operands.empty() ? "delta-demo" : invocation.operands[0], invocation.layers);
  if (!invocation.has("--no-color")) draw_in_terminal(result);
  print("\nScores of the map of a scene that training never saw:\n" +
        ml::score_table(result.confusion, ml::landscape_classes()));
  print(fmt::format(kClosingWords, result.picture.string(), result.map.string(), result.config.string(),
                    result.config.string(), result.image.string()));
}

}  // namespace

Command demo_command() {
  return {.name = "demo",
          .summary = "Trains on generated scenes and maps an unseen one, in DIR (delta-demo).",
          .usage = "[DIR]",
          .flags = debug_flags(),
          .most_operands = 1,
          .run = run_demo};
}

}  // namespace delta::cli
