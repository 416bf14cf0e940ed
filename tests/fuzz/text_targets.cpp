// Configs, expressions and networks.
#include "config/expressions/scope.h"
#include "config/json.h"
#include "config/layers/layering.h"
#include "config/yaml.h"
#include "formats/model_file.h"
#include "ml/networks/network_graph.h"
#include "ml/options/data_options.h"
#include "nasa/nasa_training.h"
#include "runs/config/options.h"
#include "tests/fuzz/targets.h"
#include "tests/support/manual.h"

namespace delta::fuzz {
namespace {

using Inputs = std::vector<std::string>;

void read_config(std::string_view input) {
  const config::Config config = config::load_layers(ml::config_schema(), {{write_scratch("config.yaml", input)}});
  const config::Value resolved = ml::resolved_config(config);
  // A run may refuse to save a config, as when escapes make a key too long, but must be able to read what it saves.
  const std::string saved = config::to_yaml(resolved);
  try {
    config::load_layers(ml::config_schema(), {{write_scratch("saved.yaml", saved)}});
  } catch (const Error& error) {
    throw std::logic_error(error.what());
  }
  config::to_json(resolved);
  ml::image_preprocessing(config);
  for (const ml::DataSections& sections : {ml::kTrainingData, ml::kValidationData, ml::kTestData}) {
    if (ml::names_data(config, sections)) ml::dataset_settings(config, sections);
  }
}

Inputs manual_examples() {
  Inputs examples;
  for (const testing::Example& example : testing::examples_in_manual("yaml")) examples.push_back(example.text);
  return examples;
}

void read_expression(std::string_view input) {
  static const config::Value settings =
      config::parse_yaml("{n: 3, x: 0.5, word: a_b, sizes: [8, 16], net: {width: '{{ 2 * n }}'}}");
  config::Budget budget;
  config::Scope scope(budget, config::Scope::Kind::settings, settings);
  scope.expand(config::Value(std::string(input)));
}

Inputs expressions() {
  return {"{{ n + 2 * x ** 2 // 1 % 3 - -1 / 4 }} and {{ sizes[1:][::-1] ~ net.width }}",
          "{% if n is even or word in ['a', 'b'] %}a{% elif not missing is defined %}b{% else %}c{% endif %}",
          "{{ range(1, 9, 2) | reverse | sort(reverse=true) | join(',') | split(',') | first | int | abs }}",
          "{{ '%05.2f %s %d' | format(x, word, n) | upper | lower | trim | replace('A', 'b') | basename | dirname }}",
          "{{ {'a': [1] * n + sizes} if 1 < n <= 3 != none else missing | default(x, true) | round(1, 'ceil') }}",
          "{{ [min(sizes), max(1, 2), sum(sizes), word | list | last | length, '1' | float | bool | ternary(1, 2)] }}",
          "{{ n is divisibleby(3) and x is number and word is not string or env('NAME', 1e3) | string }}"};
}

void read_network(std::string_view input) {
  constexpr int64_t kBands = 3;
  config::Config config(ml::config_schema());
  config.apply("train.network.yaml_file", config::Value(write_scratch("network.yaml", input).string()));
  const ml::Network network = ml::make_network(ml::network_source(config), kBands, 2);
  const Extent tile = ml::fitting_tile(network, kBands, {16, 16});
  ml::measure_network(network, kBands, tile).parameters();
  Graph graph;
  ml::add_network(graph, network, Shape::image(2, tile, kBands), ml::Mode::training);
}

Inputs networks() {
  for (const std::filesystem::path& file : files_in("data/networks"))
    write_scratch(file.filename(), testing::contents_of(file));
  Inputs seeds = manual_examples();
  for (const char* folder : {"data/networks", "tests/benchmarks/networks", "tests/keras"}) {
    for (std::string& text : contents_of_all(folder, ".yaml")) seeds.push_back(std::move(text));
  }
  return seeds;
}

}  // namespace

std::vector<Target> text_targets() {
  return {{"config", read_config, manual_examples},
          {"expression", read_expression, expressions},
          {"network", read_network, networks}};
}

}  // namespace delta::fuzz
