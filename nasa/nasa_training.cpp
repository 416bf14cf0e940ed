#include "nasa/nasa_training.h"

#include <algorithm>

#include "base/files/missing_file.h"
#include "base/files/places.h"
#include "formats/model_file.h"
#include "ml/architectures/composites.h"

namespace delta::ml {
namespace {

namespace fs = std::filesystem;

fs::path find_network_file(const config::Value& written, const config::Config& config) {
  std::vector<fs::path> places = {existing_path(written)};
  for (const std::string& folder : config.find(option::kNetworkPath).value_or(std::vector<std::string>{})) {
    places.insert(places.end(), {fs::path(folder) / written.text(), folder / fs::path(written.text()).filename()});
  }
  const auto found = std::ranges::find_if(places, path_exists);
  if (found != places.end()) return *found;
  const char* remedy = written.text().starts_with("networks/")
                           ? "if it is one of NASA DELTA's own, set general.network_path to the folder that holds that "
                             "program's networks/"
                           : "check the path, or add its folder to general.network_path";
  throw missing_file(places.front(), "network", remedy).at(written.location().text());
}

}  // namespace

Defaults nasa_defaults() {
  return {.program = "NASA DELTA",
          .tile = {256, 1024},
          .batch = 500,
          .epochs = 5,
          .validation_samples = 1000,
          .metric = "sparse_categorical_accuracy"};
}

NetworkSource network_source(const config::Config& config) {
  return network_source(config, load_for_reuse,
                        [&](const config::Value& name) { return find_network_file(name, config); });
}

}  // namespace delta::ml
