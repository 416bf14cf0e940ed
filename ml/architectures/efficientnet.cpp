#include "ml/architectures/efficientnet.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "config/yaml.h"

namespace delta::ml {
namespace {

struct Stage {
  int kernel;
  int repeats;
  int filters;
  int expansion;
  int stride;
};

constexpr std::array<Stage, 7> kStages = {{{3, 1, 16, 1, 1},
                                           {3, 2, 24, 6, 2},
                                           {5, 2, 40, 6, 2},
                                           {3, 3, 80, 6, 2},
                                           {5, 3, 112, 6, 1},
                                           {5, 4, 192, 6, 2},
                                           {3, 1, 320, 6, 1}}};
constexpr int kStemFilters = 32;
// The rate of dropping a whole block grows by this much with each block.
constexpr double kDropStep = 0.2 / 16;
constexpr double kHighestDrop = 0.9;
constexpr const char* kInitializer = "{variance_scaling: {scale: 2, mode: fan_out}}";

// To a multiple of 8, and never down by more than a tenth.
int widened(int filters, double width) {
  const int rounded = std::max(8, static_cast<int>(filters * width + 4) / 8 * 8);
  return rounded < 0.9 * filters * width ? rounded + 8 : rounded;
}

class Writer {
 public:
  explicit Writer(double momentum) : momentum_(fmt::format("momentum: {}", momentum)) {}

  config::Value layers() const { return config::parse_yaml(text_); }

  void add(const char* type, const std::string& name, const std::string& arguments = {}) {
    text_ += fmt::format("- {}: {{name: {}, {}}}\n", type, name, arguments);
    last_ = name;
  }

  void convolve(const std::string& name, int filters, const std::string& rest) {
    add("Conv2D", name,
        fmt::format("filters: {}, padding: same, kernel_initializer: {}, {}", filters, kInitializer, rest));
  }

  void normalize_and_activate(const std::string& prefix) {
    add("BatchNormalization", prefix + "bn", momentum_);
    add("Activation", prefix + "activation", "activation: swish");
  }

  void squeeze_and_excite(const std::string& block, int channels, int squeezed) {
    const std::string source = last_;
    add("GlobalAveragePooling2D", block + "se_squeeze", "keepdims: true");
    convolve(block + "se_reduce", squeezed, "kernel_size: 1, activation: swish");
    convolve(block + "se_expand", channels, "kernel_size: 1, activation: sigmoid");
    add("Multiply", block + "se_excite", fmt::format("inputs: [{}, {}]", source, last_));
  }

  // An inverted bottleneck.
  void add_block(const std::string& block, const Stage& stage, int from, double drop_rate) {
    const std::string source = last_;
    if (stage.expansion > 1) {
      convolve(block + "expand_conv", from * stage.expansion, "kernel_size: 1, use_bias: false");
      normalize_and_activate(block + "expand_");
    }
    add("DepthwiseConv2D", block + "dwconv",
        fmt::format("kernel_size: {}, strides: {}, padding: same, use_bias: false, depthwise_initializer: {}",
                    stage.kernel, stage.stride, kInitializer));
    normalize_and_activate(block);
    squeeze_and_excite(block, from * stage.expansion, std::max(1, from / 4));
    convolve(block + "project_conv", stage.filters, "kernel_size: 1, use_bias: false");
    add("BatchNormalization", block + "project_bn", momentum_);
    if (stage.stride > 1 || from != stage.filters) return;
    if (drop_rate > 0) add("Dropout", block + "drop", fmt::format("rate: {}, noise_shape: [~, 1, 1, 1]", drop_rate));
    add("Add", block + "add", fmt::format("inputs: [{}, {}]", last_, source));
  }

 private:
  std::string momentum_;
  std::string text_;
  std::string last_;
};

}  // namespace

config::Value efficientnet_layers(double width, double depth, double momentum) {
  Writer writer(momentum);
  int channels = widened(kStemFilters, width);
  writer.add("Input", "input");
  writer.convolve("stem_conv", channels, "kernel_size: 3, strides: 2, use_bias: false");
  writer.normalize_and_activate("stem_");
  int blocks = 0;
  for (size_t index = 0; index < kStages.size(); ++index) {
    Stage stage = kStages[index];
    stage.filters = widened(stage.filters, width);
    for (int repeat = 0; repeat < std::ceil(depth * stage.repeats); ++repeat) {
      const std::string letters = (repeat < 26 ? "" : "z") + std::string(1, static_cast<char>('a' + repeat % 26));
      writer.add_block(fmt::format("block{}{}_", index + 1, letters), stage, channels,
                       std::min(kDropStep * blocks++, kHighestDrop));
      channels = stage.filters;
      stage.stride = 1;
    }
  }
  return writer.layers();
}

}  // namespace delta::ml
