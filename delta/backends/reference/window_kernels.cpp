// Reference kernels that slide a window over the image.
#include <limits>
#include <utility>

#include "delta/backends/reference/kernels.h"

namespace delta::reference {
namespace {

using namespace ops;

// Calls `visit(covered, position, tap)` for each tap of the window at each of its positions, unless it is in the
// padding. `covered` is a pixel of the image that the window slides over, and `position` one of the smaller image.
template <class Visit>
void for_each_tap(const Sliding& window, const Operand& slid_over, const Operand& positions, Visit visit) {
  const Extent limit = slid_over.shape.extent();
  const Extent extent = positions.shape.extent();
  for (int64_t position = 0; position < positions.shape.pixels(); ++position) {
    for (int64_t tap = 0; tap < window.size.area(); ++tap) {
      const Extent output{position / extent.columns % extent.rows, position % extent.columns};
      const Extent at =
          window.start(output) + Extent{tap / window.size.columns, tap % window.size.columns} * window.dilation;
      if (fits_in({}, at) && fits_in(at + 1, limit))
        visit(slid_over.pixel(position / extent.area(), at.rows, at.columns), position, tap);
    }
  }
}

// The same for each channel of the image, with the filter's row in place of the tap.
template <class Visit>
void for_each_weight(const Sliding& window, const Operand& slid_over, const Operand& positions, Visit visit) {
  const int64_t channels = slid_over.shape.channels();
  for_each_tap(window, slid_over, positions, [&](int64_t covered, int64_t position, int64_t tap) {
    for (int64_t i = 0; i < channels; ++i) visit(covered * channels + i, position, tap * channels + i);
  });
}

void conv(const Conv& op, Operands& in, Operands& out) {
  for_each_weight(op.window, in[0], out[0], [&](int64_t element, int64_t position, int64_t weights) {
    out[0].values.row(position) += in[0].values(element) * in[1].values.row(weights);
  });
}

void conv_transpose(const ConvTranspose& op, Operands& in, Operands& out) {
  for_each_weight(op.window, out[0], in[0], [&](int64_t element, int64_t position, int64_t weights) {
    out[0].values(element) += (in[0].values.row(position) * in[1].values.row(weights)).sum();
  });
}

void conv_filter_gradient(const ConvFilterGradient& op, Operands& in, Operands& out) {
  for_each_weight(op.window, in[0], in[1], [&](int64_t element, int64_t position, int64_t weights) {
    out[0].values.row(weights) += in[0].values(element) * in[1].values.row(position);
  });
}

void depthwise(const Depthwise& op, Operands& in, Operands& out) {
  const int64_t channels = in[0].shape.channels();
  for_each_tap(op.window, op.transposed ? out[0] : in[0], op.transposed ? in[0] : out[0],
               [&](int64_t covered, int64_t position, int64_t tap) {
                 if (op.transposed) std::swap(covered, position);
                 out[0].values.row(position) +=
                     in[0].values.row(covered) * in[1].values.middleRows(tap * channels, channels).transpose();
               });
}

void depthwise_filter_gradient(const DepthwiseFilterGradient& op, Operands& in, Operands& out) {
  const int64_t channels = in[0].shape.channels();
  for_each_tap(op.window, in[0], in[1], [&](int64_t covered, int64_t position, int64_t tap) {
    out[0].values.middleRows(tap * channels, channels) +=
        (in[0].values.row(covered) * in[1].values.row(position)).transpose();
  });
}

void remap(const Remap& op, Operands& in, Operands& out) {
  const AxisMap rows = op.map(Axis::rows);
  const AxisMap columns = op.map(Axis::columns);
  const Extent extent = out[0].shape.extent();
  for (int64_t pixel = 0; pixel < out[0].shape.pixels(); ++pixel) {
    for (const AxisTap& row : rows[pixel / extent.columns % extent.rows]) {
      for (const AxisTap& column : columns[pixel % extent.columns]) {
        out[0].values.row(pixel) += row.weight * column.weight *
                                    in[0].values.row(in[0].pixel(pixel / extent.area(), row.source, column.source));
      }
    }
  }
}

Values maxima(const Sliding& window, const Operand& image, const Operand& positions) {
  Values result = positions.values;
  result.setConstant(-std::numeric_limits<double>::infinity());
  for_each_tap(window, image, positions, [&](int64_t covered, int64_t position, int64_t) {
    result.row(position) = result.row(position).max(image.values.row(covered));
  });
  return result;
}

void max_pool(const MaxPool& op, Operands& in, Operands& out) { out[0].values = maxima(op.window, in[0], out[0]); }

void max_pool_gradient(const MaxPoolGradient& op, Operands& in, Operands& out) {
  const Values largest = maxima(op.window, in[1], in[0]);
  Values& unclaimed = in[0].values;
  for_each_tap(op.window, in[1], in[0], [&](int64_t covered, int64_t position, int64_t) {
    for (int64_t channel = 0; channel < largest.cols(); ++channel) {
      if (in[1].values(covered, channel) != largest(position, channel)) continue;
      out[0].values(covered, channel) += std::exchange(unclaimed(position, channel), 0);
    }
  });
}

void up_sample(const UpSample& op, Operands& in, Operands& out) {
  for_each_tap({op.factor, op.factor}, out[0], in[0], [&](int64_t covered, int64_t position, int64_t) {
    out[0].values.row(covered) = in[0].values.row(position);
  });
}

void up_sample_gradient(const UpSampleGradient& op, Operands& in, Operands& out) {
  for_each_tap({op.factor, op.factor}, in[0], out[0], [&](int64_t covered, int64_t position, int64_t) {
    out[0].values.row(position) += in[0].values.row(covered);
  });
}

}  // namespace

void add_window_kernels(KernelTable& table) {
  add_kernels(table, conv, conv_transpose, conv_filter_gradient, max_pool, max_pool_gradient, up_sample,
              up_sample_gradient);
  add_kernels(table, depthwise, depthwise_filter_gradient, remap);
}

}  // namespace delta::reference
