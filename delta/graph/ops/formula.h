// A value together with its graph, so that long formulas, such as losses and optimizers, read as they are printed.
#pragma once

#include "delta/graph/ops/pointwise.h"
#include "delta/graph/ops/reduction.h"
#include "delta/graph/ops/sources.h"
#include "delta/graph/ops/team_sums.h"

namespace delta {

struct Formula {
  Graph* graph = nullptr;
  Value value;

  Shape shape() const { return graph->shape(value); }
  // Another value of the same graph.
  Formula with(Value other) const { return {graph, other}; }
  Formula number(double scalar) const { return with(scalar_like(*graph, value, scalar)); }
  Formula apply(Function function, double parameter = 0) const {
    return with(delta::apply(*graph, function, value, parameter));
  }

  Formula root() const { return apply(Function::root); }
  Formula exp() const { return apply(Function::exp); }
  Formula log() const { return apply(Function::log); }
  Formula abs() const { return apply(Function::abs); }
  Formula squared() const { return with(square(*graph, value)); }
  Formula at_least(Formula other) const { return with(maximum(*graph, value, other.value)); }
  Formula at_least(double low) const { return with(maximum(*graph, value, low)); }
  Formula at_most(double high) const { return with(minimum(*graph, value, high)); }
  Formula clipped(double low, double high) const { return with(clip(*graph, value, low, high)); }

  Formula total() const { return with(sum(*graph, value)); }
  Formula over_team() const { return with(team_sum(*graph, value)); }
  Formula summed_to(const Shape& smaller) const { return with(sum_to(*graph, value, smaller)); }
  Formula channel_sum() const { return summed_to(shape().with_channels(1)); }
  Formula channel_mean() const { return channel_sum() / static_cast<double>(shape().channels()); }

  friend Formula operator+(Formula a, Formula b) { return a.with(add(*a.graph, a.value, b.value)); }
  friend Formula operator-(Formula a, Formula b) { return a.with(subtract(*a.graph, a.value, b.value)); }
  friend Formula operator*(Formula a, Formula b) { return a.with(multiply(*a.graph, a.value, b.value)); }
  friend Formula operator/(Formula a, Formula b) { return a.with(divide(*a.graph, a.value, b.value)); }
  friend Formula operator+(Formula a, double b) { return b == 0 ? a : a + a.number(b); }
  friend Formula operator-(Formula a, double b) { return a + -b; }
  friend Formula operator*(Formula a, double b) { return b == 1 ? a : a * a.number(b); }
  friend Formula operator*(double a, Formula b) { return b * a; }
  friend Formula operator-(double a, Formula b) { return b.number(a) - b; }
  friend Formula operator/(double a, Formula b) { return b.number(a) / b; }
  Formula operator/(double divisor) const { return *this * (1 / divisor); }
  Formula operator-() const { return *this * -1; }
};

}  // namespace delta
