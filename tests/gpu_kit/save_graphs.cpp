// Writes a network's two benchmark jobs as text: save_graphs NETWORK.yaml FOLDER
#include <filesystem>

#include "base/files/atomic_file.h"
#include "delta/graph/graph_text.h"
#include "formats/model_file.h"
#include "ml/architectures/network_source.h"
#include "ml/options/training_options.h"
#include "ml/training/training_step.h"
#include "runs/config/options.h"

int main(int count, char** words) {
  using namespace delta;
  constexpr int64_t kBands = 6;
  constexpr int64_t kClasses = 4;
  if (count != 3) return 2;
  config::Config config(ml::config_schema());
  config.replace(ml::option::kNetworkName, std::string(words[1]));
  const ml::Network network = ml::make_network(ml::network_source(config, ml::load_for_reuse), kBands, kClasses);
  const ml::StepRecipe recipe{
      network, ml::read_loss("cross_entropy"), ml::read_optimizer("Adam"), {std::vector<double>(kClasses, 1)}};
  const std::string stem = std::filesystem::path(words[2]) / std::filesystem::path(words[1]).stem();
  write_file(stem + ".train.graph", to_text(ml::training_graph(recipe, {8, 256, 256, kBands}, DType::f32)));
  write_file(stem + ".infer.graph", to_text(ml::inference_graph(network, {1, 512, 512, kBands})));
}
