#include "delta/graph/footprint.h"

#include <algorithm>
#include <numeric>

#include "base/rounding.h"

namespace delta {
namespace {

using Kind = WindowRule::Kind;

// Input pixels per pixel of a value.
struct Scale {
  int64_t numerator = 1;
  int64_t denominator = 1;

  Scale times(int64_t up, int64_t down) const {
    const int64_t common = std::gcd(numerator * up, denominator * down);
    return {numerator * up / common, denominator * down / common};
  }
  bool operator==(const Scale&) const = default;
};

Region needed_input(const WindowRule& rule, const Region& output) {
  const Sliding& window = rule.window;
  if (rule.kind == Kind::sliding) return window.covered(output);
  // An output between two windows still exists only because of the input before it.
  return {ceil_div(output.first + window.before - max(window.reach(), window.stride) + 1, window.stride),
          floor_div(output.end - 1 + window.before, window.stride) + 1};
}

struct Scales {
  // Of each node that is reached from the input without an operation that needs all of it.
  std::map<NodeId, Scale> by_node;
  bool is_local = true;
  bool agree = true;
};

Scales scales_of(const Graph& graph, Value input, Value output, Axis axis) {
  std::vector<bool> used(graph.size());
  used[output.node] = true;
  for (NodeId id = output.node; id > input.node; --id) {
    for (const Value source : graph.node(id).inputs) used[source.node] = used[source.node] || used[id];
  }
  Scales found{{{input.node, {}}}};
  std::map<NodeId, Scale>& scales = found.by_node;
  for (NodeId id = input.node + 1; id <= output.node; ++id) {
    const WindowRule rule = graph.node(id).op.window_rule();
    for (const Value source : graph.node(id).inputs) {
      if (!used[id] || !scales.contains(source.node)) continue;
      if (rule.kind == Kind::whole) {
        found.is_local = false;
        continue;
      }
      const int64_t stride = rule.window.stride[axis];
      const Scale from = scales[source.node];
      const Scale scale = rule.kind == Kind::sliding ? from.times(stride, 1) : from.times(1, stride);
      found.agree = found.agree && scales.try_emplace(id, scale).first->second == scale;
    }
  }
  return found;
}

Region needed_at_input(const Graph& graph, const std::map<NodeId, Scale>& scales, const Region& at_output) {
  std::map<NodeId, Region> regions{{scales.rbegin()->first, at_output}};
  for (auto entry = scales.rbegin(); entry != scales.rend(); ++entry) {
    const Node& node = graph.node(entry->first);
    for (const Value source : node.inputs) {
      if (!scales.contains(source.node)) continue;
      const Region needed = needed_input(node.op.window_rule(), regions.at(entry->first));
      Region& region = regions.try_emplace(source.node, needed).first->second;
      region = hull(region, needed);
    }
  }
  return regions.begin()->second;
}

}  // namespace

Footprint footprint(const Graph& graph, Value input, Value output) {
  Footprint result;
  for (const Axis axis : kAxes) {
    const Scales found = scales_of(graph, input, output, axis);
    const std::map<NodeId, Scale>& scales = found.by_node;
    const auto at_output = scales.find(output.node);
    if (!found.agree || (at_output == scales.end() ? found.is_local : at_output->second != Scale{})) {
      return {.is_local = false, .keeps_resolution = false};
    }
    result.is_local = found.is_local;
    int64_t& stride = result.stride[axis];
    for (const auto& [id, scale] : scales) stride = std::lcm(stride, scale.numerator);
    result.shrink[axis] = graph.shape(input).extent()[axis] - graph.shape(output).extent()[axis];
    if (!found.is_local) continue;

    // The pattern repeats with the stride, so one period stands for all.
    const Region needed = needed_at_input(graph, scales, {{}, result.stride});
    result.before[axis] = round_up(std::max<int64_t>(-needed.first[axis], 0), stride);
    result.after[axis] = round_up(std::max({needed.end[axis] - stride, result.shrink[axis], int64_t{0}}), stride);
  }
  return result;
}

Extent receptive_field(const Graph& graph, Value input, Value output) {
  const Extent stride = footprint(graph, input, output).stride;
  Extent field;
  for (const Axis axis : kAxes) {
    const std::map<NodeId, Scale> scales = scales_of(graph, input, output, axis).by_node;
    for (int64_t pixel = 0; pixel < stride[axis]; ++pixel) {
      const Extent at{pixel, pixel};
      field[axis] = std::max(field[axis], needed_at_input(graph, scales, {at, at + 1}).extent()[axis]);
    }
  }
  return field;
}

}  // namespace delta
