// Joining images along their channels, and taking channels out again.
#pragma once

#include "delta/graph/graph.h"

namespace delta {

Value concatenate(Graph& graph, std::vector<Value> images);
std::vector<Value> split(Graph& graph, Value image, const std::vector<int64_t>& channels);

namespace ops {

struct Concatenate {
  static constexpr std::string_view kName = "concatenate";

  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
};

// One output for each run of channels.
struct Split {
  static constexpr std::string_view kName = "split";
  std::vector<int64_t> channels;

  Attributes attributes() const { return {"channels", channels}; }
  Types output_types(const Types& inputs) const;
  void backward(Backward& pass) const;
  WindowRule window_rule() const { return WindowRule::pointwise(); }
};

}  // namespace ops
}  // namespace delta
