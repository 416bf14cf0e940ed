// The real cuDNN checks descriptors without a GPU.
#include <set>

#include "delta/backends/cuda/conv_descriptors.h"
#include "delta/compiler/passes.h"
#include "delta/graph/ops/autodiff.h"
#include "delta/graph/ops/reduction.h"
#include "formats/model_file.h"
#include "ml/networks/network_graph.h"
#include "ml/options/training_options.h"
#include "nasa/nasa_training.h"
#include "runs/config/options.h"
#include "tests/support/checks.h"

namespace delta::testing {
namespace {

Graph training_graph_of(const std::string& name) {
  config::Config config(ml::config_schema());
  config.replace(ml::option::kNetworkName, name);
  const ml::Network network = ml::make_network(ml::network_source(config), 6, 4);
  Graph graph;
  const ml::NetworkValues values =
      add_network(graph, network, Shape::image(3, fitting_tile(network, 6, {64, 64}), 6), ml::Mode::training);
  for (const Value gradient : gradients(graph, sum(graph, values.output), values.trainable)) {
    graph.add_output(std::to_string(graph.outputs().size()), gradient);
  }
  return graph;
}

TEST(Cudnn, FinalisesEveryConvolutionOfTheBuiltInNetworks) {
  for (const std::string& name : ml::built_in_networks()) {
    const Graph plain = training_graph_of(name);
    for (const DType precision : {DType::f32, DType::f16, DType::bf16}) {
      Graph graph = plain;
      remove_dead_code(graph);
      lower_precision(graph, precision);
      cuda::lower(graph);
      std::set<cuda::LibraryConv::Pass> passes;
      for (const Node& node : graph.nodes()) {
        const auto* conv = node.op.as<cuda::LibraryConv>();
        if (conv == nullptr) continue;
        EXPECT_NO_THROW(describe_operation(*conv, node.types[0].dtype)) << name << ": " << node.op.describe();
        passes.insert(conv->pass);
      }
      EXPECT_EQ(passes.size(), 3U) << name;
    }
  }
}

TEST(Cudnn, RefusesADescriptorThatLacksItsShape) {
  cuda::Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  EXPECT_TRUE(fails_with([&] { tensor.finalize(); }, {"CUDNN_STATUS_BAD_PARAM"}));
}

}  // namespace
}  // namespace delta::testing
