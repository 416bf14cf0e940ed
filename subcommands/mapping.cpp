#include "subcommands/mapping.h"

#include "ml/options/options.h"
#include "ml/prediction/classify.h"
#include "ml/prediction/model_config.h"

namespace delta::cli {
namespace {

void print_outputs(const ml::ClassifyJob& job) {
  print(job.map.string() + "\n");
  if (!job.probabilities.empty()) print(job.probabilities.string() + "\n");
}

}  // namespace

Flag tile_size_flag() {
  return {"--tile-size", "N",
          "The side of the piece of map computed at a time. It changes memory and speed, never the map."};
}

void write_maps(const Invocation& invocation, const config::Config& config, const imagery::FileSelection& images,
                const ml::OutputRequest& request) {
  const ml::ClassifySettings settings{.tile_size = invocation.integer("--tile-size", 1, 1'000'000),
                                      .threads = ml::thread_count(config),
                                      .on_written = print_outputs};
  const imagery::FoundFiles found = imagery::find_files(images);
  const ml::Model model = ml::load_model_for(request.model, config);
  const std::vector<ml::ClassifyJob> jobs = ml::plan_outputs(found, request);
  Engine engine = ml::engine_for(model, config);
  ml::classify(engine, model, jobs, settings);
}

}  // namespace delta::cli
