// One config, as people write and save it, from training to the map.
#include "base/wording.h"
#include "tests/subcommands/workspace.h"

namespace delta {
namespace {

namespace fs = std::filesystem;
using testing::mentions;

using OneFile = testing::Workspace;

constexpr const char* kTemplated = R"(
include: data.yaml
settings: {depth: 2, width: "{{ env.DELTA_TEST_WIDTH | int }}"}
templates:
  block:
    - Conv2D: {filters: "{{ width * 2 ** level }}", kernel_size: 3, padding: same}
    - BatchNormalization:
    - ReLU:
train:
  plan: true
  total_steps: 6
  network:
    layers:
      - Input: {shape: [~, ~, num_bands]}
      - for:
          range: "{{ depth }}"
          with_index: level
          iterate: [block: {name: "down{{ level }}"}, MaxPooling2D]
      - block: {level: "{{ depth }}"}
      - for_each:
          items: "{{ range(depth) | reverse }}"
          loop_var: level
          iterate:
            - UpSampling2D: {name: "up{{ level }}"}
            - Concatenate: {inputs: ["down{{ level }}", "up{{ level }}"]}
            - block:
      - Conv2D: {filters: "{{ max(num_classes, 2) }}", kernel_size: 1, activation: softmax}
)";

constexpr const char* kUnrolled = R"(
train:
  plan: true
  total_steps: 6
  network:
    layers:
      - Input: {shape: [~, ~, 2]}
      - Conv2D: {filters: 3, kernel_size: 3, padding: same}
      - BatchNormalization:
      - ReLU: {name: down0}
      - MaxPooling2D:
      - Conv2D: {filters: 6, kernel_size: 3, padding: same}
      - BatchNormalization:
      - ReLU: {name: down1}
      - MaxPooling2D:
      - Conv2D: {filters: 12, kernel_size: 3, padding: same}
      - BatchNormalization:
      - ReLU:
      - UpSampling2D: {name: up1}
      - Concatenate: {inputs: [down1, up1]}
      - Conv2D: {filters: 6, kernel_size: 3, padding: same}
      - BatchNormalization:
      - ReLU:
      - UpSampling2D: {name: up0}
      - Concatenate: {inputs: [down0, up0]}
      - Conv2D: {filters: 3, kernel_size: 3, padding: same}
      - BatchNormalization:
      - ReLU:
      - Conv2D: {filters: 2, kernel_size: 1, activation: softmax}
)";

TEST_F(OneFile, ATemplatedUnetAndItsUnrolledTwinTrainToTheSameBytes) {
  folder.write("templated.yaml", kTemplated);
  folder.write("unrolled.yaml", kUnrolled);
  setenv("DELTA_TEST_WIDTH", "3", 1);
  succeeds({"train", "templated.yaml", "--output-dir", "templated"});
  unsetenv("DELTA_TEST_WIDTH");
  succeeds({"train", "data.yaml", "unrolled.yaml", "--output-dir", "unrolled"});
  succeeds({"train", "templated/config.yaml", "--output-dir", "again"});
  EXPECT_TRUE(model_of("templated") == model_of("unrolled"));
  EXPECT_TRUE(model_of("templated") == model_of("again"));
}

TEST_F(OneFile, TestAndEvaluateUseItsNewestFinishedRun) {
  const std::string text = "include: [data.yaml, small.yaml]\nevaluate: {images: images, output: maps}\n";
  folder.write("crops.yaml", text);
  folder.write("elsewhere/crops.yaml", "include: ../crops.yaml");
  EXPECT_TRUE(refuses({"test", "crops.yaml"}, 1, {"no finished run of 'crops.yaml'", "train it first"}));
  succeeds({"train", "crops.yaml", "--steps", "1", "--epochs", "1"});
  succeeds({"train", "crops.yaml", "--steps", "40", "--epochs", "1", "--output-dir", "wanted"});
  // Later, but of another file of that name, and then interrupted.
  succeeds({"train", "elsewhere/crops.yaml", "--steps", "2", "--epochs", "1"});
  testing::RunningProgram interrupted(folder.path(), {"train", "crops.yaml", "--epochs", "1000000", "-v"});
  ASSERT_TRUE(interrupted.wait_for("epoch 1,"));
  interrupted.send(SIGINT);
  interrupted.finish();

  const testing::Outcome tested = succeeds({"test", "crops.yaml", "--json"});
  EXPECT_TRUE(mentions(tested.err, {"Using the run wanted", "has not finished"}));
  EXPECT_EQ(tested.out, succeeds({"test", "wanted/model.delta", "crops.yaml", "--json"}).out);
  // A run's config names its images in full.
  EXPECT_EQ(tested.out,
            replace_all(succeeds({"test", "wanted/config.yaml", "--json"}).out, folder.path().string() + "/", ""));

  EXPECT_TRUE(succeeds({"evaluate", "crops.yaml"}).out.starts_with("maps/a.tif\nmaps/b.tif\n\n"));
  succeeds({"classify", "wanted", "images/a.tif", "-o", "a.tif"});
  EXPECT_EQ(testing::read_band(folder / "maps/a.tif"), testing::read_band(folder / "a.tif"));
  EXPECT_TRUE(refuses({"evaluate", "crops.yaml"}, 1, {"--overwrite"}));
  EXPECT_TRUE(refuses({"evaluate", "data.yaml"}, 1, {"evaluate: {images"}));

  const testing::ScratchFolder moved;
  fs::copy(folder.path(), moved / "project", fs::copy_options::recursive);
  EXPECT_TRUE(
      mentions(testing::run_delta(moved.path(), {"test", "project/crops.yaml"}).err, {"Using the run project/wanted"}));
}

TEST_F(OneFile, TheSettingsThatAreSetChooseTheRun) {
  folder.write("crops.yaml", "include: [data.yaml, small.yaml]\nsettings: {n: 1}\ntrain: {total_steps: '{{ n }}'}");
  succeeds({"train", "crops.yaml", "--set", "settings.n=2", "--output-dir", "two"});
  succeeds({"train", "crops.yaml", "--set", "settings.n=3", "--output-dir", "three"});
  EXPECT_TRUE(mentions(succeeds({"test", "crops.yaml", "--set", "settings.n=2"}).err, {"Using the run two"}));
  EXPECT_TRUE(mentions(succeeds({"test", "crops.yaml"}).err, {"Using the run three", "other settings: n was 3"}));
}

TEST_F(OneFile, MeansTheSameHoweverItWasSaved) {
  folder.write("clean.txt", "images/a.tif\nimages/b.tif\n");
  folder.write("clean.yaml", R"(
dataset: {images: {file_list: clean.txt}, labels: labels, classes: {10: {color: [0, 255, 0]}, 80: rough}}
train: {total_steps: 2, optimizer: {SGD: {learning_rate: 0.001, nesterov: true, momentum: 0.5}}}
)");
  folder.write("saved.txt", "\xEF\xBB\xBFimages/a.tif\r\n\r\nimages/b.tif\t\r\n\r\n");
  folder.write("part.yaml", "\xEF\xBB\xBFsettings:\r\n\r\n  rate:\t1e-3\r\n");
  folder.write(
      "saved.yaml",
      "\xEF\xBB\xBFinclude: part.yaml\r\n\r\ndataset:\r\n  images: {file_list: saved.txt}\r\n  labels: labels\t\r\n"
      "\t\r\n  classes: {10: {color: '#00ff00'}, 80: rough}\r\n"
      "train: {total_steps: 2, optimizer: {SGD: {learning_rate: '{{ rate }}', nesterov: True, momentum: .5}}}");
  succeeds({"train", "small.yaml", "clean.yaml", "--output-dir", "clean"});
  succeeds({"train", "small.yaml", "saved.yaml", "--output-dir", "saved"});
  EXPECT_TRUE(model_of("clean") == model_of("saved"));
  folder.write("part.yaml", "settings:\r\n\trate: 1e-3\r\n");
  EXPECT_TRUE(refuses({"train", "saved.yaml"}, 1, {"part.yaml:2", "tab"}));
}

TEST_F(OneFile, BracesInAPathStayText) {
  fs::rename(folder / "images", folder / "{{ a }}");
  succeeds(
      {"train", "small.yaml", "--image", "{{ a }}", "--label", "labels", "--epochs", "1", "--output-dir", "first"});
  succeeds({"train", "first/config.yaml", "--output-dir", "second"});
  EXPECT_TRUE(model_of("first") == model_of("second"));
}

}  // namespace
}  // namespace delta
