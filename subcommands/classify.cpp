// delta classify: turns images into maps.
#include <cstdint>

#include "ml/options/data_options.h"
#include "subcommands/commands.h"
#include "subcommands/mapping.h"

namespace delta::cli {
namespace {

imagery::FileSelection named_images(const Invocation& invocation, const config::Config& config) {
  imagery::FileSelection selection = ml::image_settings(config, ml::kTrainingData).selection;
  if (invocation.operands.size() > 1) {
    if (invocation.has("--image")) throw UsageError("images are named both with --image and without it", "use one way");
    selection.files.assign(invocation.operands.begin() + 1, invocation.operands.end());
    selection.file_list.clear();
  }
  if (selection.empty()) {
    throw UsageError("there are no images to classify", "name them after the model, or as dataset.images in a config");
  }
  return selection;
}

void run(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  write_maps(invocation, config, named_images(invocation, config),
             {.model = invocation.operands[0],
              .map = invocation.text("--output").value_or(""),
              .probabilities = invocation.text("--probabilities").value_or(""),
              .overwrite = invocation.overwrite()});
}

}  // namespace

Command classify_command() {
  const std::vector<Flag> flags = {
      {"--output", "MAP", "A .tif file, or a folder for several images. Without it, <image>_<model>.tif.", "-o"},
      {"--probabilities", "FILE", "Also writes each class's probability, to a .tif or a folder."},
      tile_size_flag()};
  return {.name = "classify",
          .summary = "Turns images of any size into maps.",
          .usage = "MODEL [IMAGE...|CONFIG...] [-o MAP]",
          .flags = flags + data_flags({ml::kTrainingData.images, nullptr}) + debug_flags(),
          .least_operands = 1,
          .most_operands = SIZE_MAX,
          .run = run};
}

}  // namespace delta::cli
