#include <gtest/gtest.h>

#include "delta/backends/cpu/conv/images.h"
#include "delta/backends/cpu/cpu_backend.h"
#include "delta/conformance/experiment.h"
#include "tests/support/sharing_threads.h"

namespace delta::testing {
namespace {

using namespace conformance;

TEST(CpuConvolution, GivesTheGradientOfDoublingItself) {
  Experiment e;
  e.output(small_unet(e, e.image(2, 12, 16, 3), true));
  e.differentiate();
  const Program program = compile(e.graph, {make_cpu_backend(1)});
  for (const Node& node : program.graph.nodes()) EXPECT_FALSE(node.op.is<ops::UpSampleGradient>());
}

TEST(CpuConvolution, SparesProductsOnlyWhereTilesStartOnASecondCopy) {
  const auto doubled = [](int64_t repeat, int64_t offset, int64_t shift, int64_t extent) {
    const cpu::VirtualImage image{{extent, extent}, {{.repeat = {repeat, repeat}, .offset = {offset, offset}}}};
    const int64_t output = extent - 2 - 2 * shift;
    return cpu::is_doubled(image, 0, {shift, shift}, {output, output});
  };
  EXPECT_TRUE(doubled(2, 0, -1, 12));
  EXPECT_TRUE(doubled(2, 1, 0, 12));
  EXPECT_FALSE(doubled(2, 0, 0, 12));
  EXPECT_FALSE(doubled(2, 0, -1, 11));
  EXPECT_FALSE(doubled(3, 0, -1, 12));
}

TEST(CpuConvolution, HasWorkForEveryThreadInAFewItems) {
  const std::vector<cpu::ChannelBlock> blocks = cpu::channel_blocks({128});
  for (const int64_t items : {10, 64, 5000}) {
    const std::vector<cpu::ConvTask> tasks = cpu::conv_tasks(cpu::summing_units(items), {blocks}, 64);
    EXPECT_GE(tasks.size(), 64U);
    for (const cpu::ConvTask& task : tasks) EXPECT_LE(task.end_item - task.first_item, ceil_div(items, 64));
  }
}

TEST(CpuConvolution, GivesTheSameBitsOnSixtyFourThreads) {
  const SharingThreads restored(1);
  Experiment e;
  e.output(conv_block(e, small_unet(e, e.image(1, 48, 52, 3), true), 100, true));
  e.differentiate();
  EXPECT_EQ(difference(e.run({make_cpu_backend(1)}), e.run({make_cpu_backend(64)}), 0), "");
}

}  // namespace
}  // namespace delta::testing
