// The reference kernels' view of a node: every operand as a matrix of doubles with one row per pixel.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "delta/graph/ops/all.h"

namespace delta::reference {

using Values = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct Operand {
  Shape shape;
  Values values;

  double scalar() const { return values(0, 0); }
  // The row of `values` that holds a pixel of an image.
  int64_t pixel(int64_t image, int64_t row, int64_t column) const {
    return (image * shape[1] + row) * shape[2] + column;
  }
};

// Outputs start as zeros. Inputs that the operation writes are stored back.
using Operands = std::vector<Operand>;

using KernelTable = std::map<std::string_view, std::function<void(const Operation&, Operands& in, Operands& out)>>;

template <class... Ops>
void add_kernels(KernelTable& table, void (*... kernels)(const Ops&, Operands& in, Operands& out)) {
  const auto erased = []<class Op>(void (*kernel)(const Op&, Operands&, Operands&)) {
    return [kernel](const Operation& op, Operands& in, Operands& out) { kernel(*op.as<Op>(), in, out); };
  };
  (table.emplace(Ops::kName, erased(kernels)), ...);
}

void add_pixel_kernels(KernelTable& table);
void add_window_kernels(KernelTable& table);

}  // namespace delta::reference
