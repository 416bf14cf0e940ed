#include "workflows/inspection/network_summary.h"

#include <algorithm>
#include <map>

#include "cluster/ranks/devices.h"
#include "delta/vm/listing.h"
#include "ml/networks/layer_kind.h"
#include "ml/prediction/predictor.h"
#include "ml/training/training_step.h"

namespace delta::ml {
namespace {

constexpr imagery::Size kAssumedScene{10'000, 10'000};

NetworkSummary summarise_layers(const Plan& plan) {
  const Network& network = plan.recipe.network;
  const Shape tile = Shape::image(1, plan.images.extent(), plan.images.channels());
  Graph graph;
  const NetworkValues values = add_network(graph, network, tile, Mode::inference);

  std::map<std::string, LayerSummary> by_name;
  for (const Node& node : graph.nodes()) {
    if (!node.inputs.empty())
      by_name[node.origin.layers.front()].flops += node.op.flops(graph.types(node.inputs), node.types);
  }
  for (const WeightDeclaration& weight : values.weights) {
    LayerSummary& layer = by_name[weight.name.substr(0, weight.name.rfind('/'))];
    layer.parameters += Shape(weight.shape).elements();
    layer.trainable_parameters += weight.trainable ? Shape(weight.shape).elements() : 0;
  }

  NetworkSummary summary{.name = plan.source.name,
                         .receptive_field = plan.shape.footprint.is_local
                                                ? receptive_field(graph, values.images, values.logits)
                                                : tile.extent(),
                         .footprint = plan.shape.footprint};
  for (const Layer& layer : network.layers) {
    LayerSummary& row = summary.layers.emplace_back(by_name[layer.name]);
    row.name = layer.name;
    row.type = layer.kind->name;
    row.inputs = layer.inputs;
    row.output = graph.shape(graph.names().at(layer.name));
    summary.total.parameters += row.parameters;
    summary.total.trainable_parameters += row.trainable_parameters;
    summary.total.flops += row.flops;
  }
  return summary;
}

// The window that the largest scene would be classified in.
Shape mapping_window(const Subject& subject, Engine& engine) {
  const auto& [plan, data] = subject;
  const Model model{plan.recipe.network, data.inputs, data.classes, plan.images.extent()};
  const auto area = [](const LabelledScene& scene) { return scene.size.area(); };
  const imagery::Size scene =
      data.scenes.empty() ? kAssumedScene : std::ranges::max_element(data.scenes, {}, area)->size;
  const std::vector<Tile> tiles = Predictor(engine, model).plan(scene);
  const Extent window = tiles.empty() ? plan.images.extent() : Extent{tiles[0].input.rows, tiles[0].input.columns};
  return Shape::image(1, window, plan.images.channels());
}

}  // namespace

NetworkSummary summarise_network(const config::Config& config, const NetworkSummaryRequest& request) {
  const std::optional<Target> with_data = first_target_with_data(config);
  const Target target = request.target.value_or(with_data.value_or(Target::train));
  const bool is_bare = request.is_bare || !request.compiles || !with_data || request.bands || request.classes;
  Engine engine = make_engine(config);
  const Subject subject =
      is_bare ? bare_subject(config, request.bands, request.classes) : open_subject(config, engine, target);
  NetworkSummary summary = summarise_layers(subject.plan);
  if (!request.compiles) return summary;

  const Shape images = target == Target::train ? subject.plan.images : mapping_window(subject, engine);
  const Graph graph = target == Target::train ? training_graph(subject.plan.recipe, images, engine.precision())
                                              : mapping_graph(subject.plan, images);
  const std::shared_ptr<TapeMachine> machine = engine.load(graph);
  const Program& program = machine->program();
  log_choices(program);
  summary.program = {target, images, std::ssize(program.instructions), program.flops(), program.memory_needs()};
  if (request.listed_pass) summary.listed = compile(graph, engine.backends(), {.last_pass = *request.listed_pass});
  return summary;
}

}  // namespace delta::ml
