#include "ml/prediction/classify.h"

#include <cstdint>

#include "ml/options/data_options.h"
#include "ml/options/options.h"
#include "ml/prediction/model_config.h"
#include "subcommands/commands.h"

namespace delta::cli {
namespace {

imagery::FoundFiles find_images(const Invocation& invocation, const config::Config& config) {
  imagery::FileSelection selection = ml::image_settings(config, ml::kTrainingData).selection;
  if (invocation.operands.size() > 1) {
    if (invocation.has("--image")) throw UsageError("images are named both with --image and without it", "use one way");
    selection.files.assign(invocation.operands.begin() + 1, invocation.operands.end());
    selection.file_list.clear();
  }
  if (selection.empty()) {
    throw UsageError("there are no images to classify", "name them after the model, or as dataset.images in a config");
  }
  return imagery::find_files(selection);
}

void print_outputs(const ml::ClassifyJob& job) {
  print(job.map.string() + "\n");
  if (!job.probabilities.empty()) print(job.probabilities.string() + "\n");
}

void run(const Invocation& invocation) {
  const config::Config config = invocation.load_config();
  const ml::ClassifySettings settings{.tile_size = invocation.integer("--tile-size", 1, 1'000'000),
                                      .threads = ml::thread_count(config),
                                      .on_written = print_outputs};
  const imagery::FoundFiles images = find_images(invocation, config);
  const ml::Model model = ml::load_model_for(invocation.operands[0], config);
  const std::vector<ml::ClassifyJob> jobs =
      ml::plan_outputs(images, {.model = invocation.operands[0],
                                .map = invocation.text("--output").value_or(""),
                                .probabilities = invocation.text("--probabilities").value_or(""),
                                .overwrite = invocation.overwrite()});
  Engine engine = ml::engine_for(model, config);
  ml::classify(engine, model, jobs, settings);
}

}  // namespace

Command classify_command() {
  std::vector<Flag> flags{
      {.name = "--output",
       .value_name = "MAP",
       .help = "A .tif file, or a folder for several images. Without it, <image>_<model>.tif.",
       .short_name = "-o"},
      {.name = "--probabilities",
       .value_name = "FILE",
       .help = "Also writes each class's probability, to a .tif or a folder."},
      {.name = "--tile-size",
       .value_name = "N",
       .help = "The side of the piece of map computed at a time. It changes memory and speed, never the map."}};
  for (Flag& flag : data_flags(ml::kTrainingData.images, ml::kTrainingData.labels)) {
    if (flag.name.starts_with("--image")) flags.push_back(std::move(flag));
  }
  return {.name = "classify",
          .summary = "Turns images of any size into maps.",
          .usage = "MODEL [IMAGE...|CONFIG...] [-o MAP]",
          .flags = std::move(flags),
          .least_operands = 1,
          .most_operands = SIZE_MAX,
          .run = run};
}

}  // namespace delta::cli
