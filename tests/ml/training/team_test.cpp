// A team that shares each batch trains as one engine does.
#include "delta/backends/cpu/cpu_backend.h"
#include "ml/losses/loss_kind.h"
#include "tests/ml/training/team_trial.h"

namespace delta::testing {
namespace {

Engine cpus(int size) {
  return team_of(size, [](int) { return Backends{make_cpu_backend(1)}; });
}

TEST(Team, GivesOneEnginesWeightsWithUnevenSharesAndIdleMembers) {
  for (const auto& [batch, size] : {std::pair{4, 2}, {5, 3}, {3, 3}, {2, 5}, {1, 2}}) {
    EXPECT_TRUE(TeamTrial(cpus(size), batch).is_near(TeamTrial(cpus(1), batch), 1e-5)) << batch << " among " << size;
  }
}

TEST(Team, GivesTheWholeBatchsValueOfEveryLoss) {
  std::vector<decltype(ml::LossKind::build)> seen;
  for (const ml::LossKind& kind : ml::loss_kinds()) {
    // The surface loss needs one output, and a percentage of a target of 0 is millions.
    if (kind.build == nullptr || kind.name == "surface" || std::ranges::count(seen, kind.build) > 0) continue;
    seen.push_back(kind.build);
    const std::string loss = kind.name + (kind.name == "mean_absolute_percentage_error" ? ": {weight: 1e-9}" : "");
    EXPECT_TRUE(TeamTrial(cpus(2), 3, loss).is_near(TeamTrial(cpus(1), 3, loss), 1e-4)) << loss;
  }
  EXPECT_GT(seen.size(), 15);
}

TEST(Team, SumsGradientsWhileTheBackwardPassGoesOn) {
  std::string layers = "[Input: {shape: [~, ~, 2]}";
  for (int layer = 0; layer < 5; ++layer) layers += ", Conv2D: {filters: 176, kernel_size: 3, padding: same}";
  layers += ", Conv2D: {filters: 3, kernel_size: 1}, Softmax]";
  Engine engine = cpus(2);
  const ml::StepRecipe recipe{ml::read_layers(config::parse_yaml(layers)),
                              ml::read_loss("cross_entropy"),
                              ml::read_optimizer("SGD"),
                              {{1, 1, 1}}};
  const ml::TrainingStep step(engine, recipe, {2, 8, 8, 2}, 0);
  int under_way = 0;
  int under_way_at_first_layer = 0;
  for (const Node& node : step.program().graph.nodes()) {
    under_way += (node.op.is<ops::StartSum>() ? 1 : 0) - (node.op.is<ops::FinishSum>() ? 1 : 0);
    if (node.origin.phase == Phase::backward && node.origin.has_layer("conv2d")) under_way_at_first_layer = under_way;
  }
  EXPECT_GE(under_way_at_first_layer, 3);
}

}  // namespace
}  // namespace delta::testing
