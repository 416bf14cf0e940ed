// Layers that give a network its structure: the input, and those that join branches.
#include <fmt/core.h>

#include "base/wording.h"
#include "delta/graph/ops/arithmetic.h"
#include "delta/graph/ops/channels.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

// Gives the number of bands.
int64_t read_input_shape(const config::Value& shape) {
  if (shape.items().size() != 3) throw config::Mismatch{shape};
  for (const config::Value& side : {shape.items()[0], shape.items()[1]}) {
    if (side.is_null() || side.text() == "None") continue;
    throw config::Mismatch{side, "networks are fully convolutional; io.tile_size sets the size that they train on",
                           "~"};
  }
  return config::integer(1, 65'535).part(shape.items()[2]);
}

const config::Option<int64_t> kShape({{"[~, ~, bands]"}, read_input_shape}, {.key = "shape", .required = true});

Value build_input(LayerBuilder& builder) {
  const int64_t bands = builder.graph.shape(builder.images()).channels();
  if (builder.get(kShape) != bands) {
    throw Error(fmt::format("takes {}, but the images have {}", count_of(builder.get(kShape), "band"), bands),
                "write 'shape: [~, ~, num_bands]', or choose bands with dataset.images.bands");
  }
  return builder.images();
}

void require_one_size(const LayerBuilder& builder) {
  const Extent first = builder.graph.shape(builder.input()).extent();
  for (size_t index = 1; index < builder.inputs.size(); ++index) {
    const Extent other = builder.graph.shape(builder.inputs[index]).extent();
    if (other == first) continue;
    throw Error(fmt::format("needs inputs of one size, but '{}' is {} and '{}' is {} for tiles of {}",
                            builder.input_name(0), to_string(first), builder.input_name(index), to_string(other),
                            to_string(builder.graph.shape(builder.images()).extent())),
                "check the padding and strides of both branches");
  }
}

Value build_concatenate(LayerBuilder& builder) {
  require_one_size(builder);
  return concatenate(builder.graph, builder.inputs);
}

Value build_add(LayerBuilder& builder) {
  require_one_size(builder);
  Value total = builder.input();
  for (size_t index = 1; index < builder.inputs.size(); ++index) {
    const int64_t channels = builder.graph.shape(builder.inputs[index]).channels();
    if (channels != builder.input_channels()) {
      throw Error(fmt::format("needs inputs with as many channels, but '{}' has {} and '{}' has {}",
                              builder.input_name(0), builder.input_channels(), builder.input_name(index), channels),
                  "put a Conv2D with kernel_size 1 on one branch, or use Concatenate");
    }
    total = add(builder.graph, total, builder.inputs[index]);
  }
  return total;
}

}  // namespace

int64_t input_bands(const Network& network) { return network.layers.front().arguments.get(kShape); }

std::vector<LayerKind> structure_layers() {
  return {{"Input", "input", {&kShape}, build_input, Arity::none},
          {"Concatenate", "concatenate", {&channel_axis_argument()}, build_concatenate, Arity::several},
          {"Add", "add", {}, build_add, Arity::several}};
}

}  // namespace delta::ml
