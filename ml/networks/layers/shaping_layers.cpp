// The input, and layers that change a shape but no value: reshaping, padding and cropping.
#include <fmt/core.h>

#include <algorithm>

#include "base/wording.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/resampling.h"
#include "ml/networks/layer_kind.h"

namespace delta::ml {
namespace {

using config::Option;

struct InputShape {
  std::optional<Extent> size;
  int64_t bands = 0;
};

bool is_free(const config::Value& side) { return side.is_null() || side.text() == "None"; }

InputShape read_input_shape(const config::Value& shape) {
  const std::vector<config::Value>& sides = shape.items();
  if (sides.size() != 3 || is_free(sides[0]) != is_free(sides[1])) throw config::Mismatch{shape};
  const config::Type<int64_t> count = config::integer(1, 65'535);
  if (is_free(sides[0])) return {.bands = count.part(sides[2])};
  return {Extent{count.part(sides[0]), count.part(sides[1])}, count.part(sides[2])};
}

// One number, [rows, columns], or [[top, bottom], [left, right]].
Margins read_margins(const config::Value& value) {
  const auto pair = config::integer_pair(0, 1024);
  if (value.is_list() && value.items().size() != 2) throw config::Mismatch{value};
  const std::array<int64_t, 2> rows = pair.read(value.is_list() ? value.items()[0] : value);
  const std::array<int64_t, 2> columns = pair.read(value.is_list() ? value.items()[1] : value);
  return {{rows[0], columns[0]}, {rows[1], columns[1]}};
}

const config::Type<Margins> kMargins{{"a number, [rows, columns], or [[top, bottom], [left, right]]"}, read_margins};

const Option<InputShape> kShape({{"[~, ~, bands] or [rows, columns, bands]"}, read_input_shape},
                                {.key = "shape", .required = true});
const Option<std::vector<int64_t>> kTargetShape(config::one_or_more(config::integer(-1, 1 << 30)),
                                                {.key = "target_shape", .required = true});
const Option<Margins> kPadding(kMargins, {.key = "padding", .default_value = 1});
const Option<Margins> kCropping(kMargins, {.key = "cropping", .default_value = 0});
const PairOption kReflection(config::integer_pair(0, 1024), {.key = "padding", .default_value = 1});

Value build_input(LayerBuilder& builder) {
  const Shape given = builder.graph.shape(builder.images());
  const InputShape wanted = builder.get(kShape);
  if (wanted.bands != given.channels()) {
    throw Error(fmt::format("takes {}, but the images have {}", count_of(wanted.bands, "band"), given.channels()),
                "write num_bands in its shape, or choose bands with dataset.images.bands");
  }
  if (wanted.size && *wanted.size != given.extent()) {
    throw Error(fmt::format("takes chunks of {}, and not of {}", to_string(*wanted.size), to_string(given.extent())));
  }
  return builder.images();
}

Value build_flatten(LayerBuilder& builder) {
  const Shape shape = builder.input_shape();
  return reshape(builder.graph, builder.input(), {shape.batch(), shape.elements() / shape.batch()});
}

Value build_reshape(LayerBuilder& builder) {
  const Shape from = builder.input_shape();
  std::vector<int64_t> sizes = builder.get(kTargetShape);
  int64_t left = from.elements() / from.batch();
  for (const int64_t size : sizes) left = size == -1 ? left : size > 0 && left % size == 0 ? left / size : 0;
  const auto free = std::ranges::count(sizes, -1);
  if (left == 0 || free > 1 || (free == 0 && left != 1) || sizes.empty() || sizes.size() >= Shape::kMaxRank) {
    throw Error(
        fmt::format("cannot give that shape to '{}', which is {}", builder.input_name(0), describe_sample(from)),
        "target_shape needs one to three sizes with as many values in all; one of them may be -1");
  }
  std::ranges::replace(sizes, -1, left);
  sizes.insert(sizes.begin(), from.batch());
  return reshape(builder.graph, builder.input(), Shape(sizes));
}

Value build_zero_padding(LayerBuilder& builder) {
  const Margins margins = builder.get(kPadding);
  return pad(builder.graph, builder.image(), margins.before, margins.after);
}

Value build_cropping(LayerBuilder& builder) {
  const auto [before, after] = builder.get(kCropping);
  return pad(builder.graph, builder.image(), -before, -after);
}

// It takes the columns first, as NASA DELTA's layer of this name does.
Value build_reflection_padding(LayerBuilder& builder) {
  const Extent margin{builder.get(kReflection)[1], builder.get(kReflection)[0]};
  return pad(builder.graph, builder.image(), margin, margin, Remapping::reflect);
}

// Mirroring copies of the edge gives more of them, so each step may double their number.
Value build_edge_padding(LayerBuilder& builder) {
  Margins left = builder.get(kPadding);
  Value image = builder.image();
  for (int64_t copies = 1; max(left.before, left.after) != Extent(); copies *= 2) {
    const Margins next{min(left.before, {copies, copies}), min(left.after, {copies, copies})};
    image = pad(builder.graph, image, next.before, next.after, Remapping::symmetric);
    left = {left.before - next.before, left.after - next.after};
  }
  return image;
}

}  // namespace

Margins padding_margins(const Layer& layer) { return layer.arguments.get(kPadding); }
int64_t input_bands(const Network& network) { return network.layers.front().arguments.get(kShape).bands; }
std::optional<Extent> chunk_size(const Network& network) { return network.layers.front().arguments.get(kShape).size; }

std::vector<LayerKind> shaping_layers() {
  const auto* format = &data_format_argument();
  return {{"Input", "input", {&kShape}, build_input, Arity::none},
          {"Flatten", "flatten", {format}, build_flatten},
          {"Reshape", "reshape", {&kTargetShape}, build_reshape},
          {"ZeroPadding2D", "zero_padding2d", {&kPadding, format}, build_zero_padding},
          {"EdgePadding2D", "edge_padding2d", {&kPadding}, build_edge_padding},
          {"Cropping2D", "cropping2d", {&kCropping, format}, build_cropping},
          {"ReflectionPadding2D", "reflection_padding2d", {&kReflection}, build_reflection_padding}};
}

}  // namespace delta::ml
