// Bodies that follow a list of taps along each axis: remapping, depthwise convolution and max pooling. Gradients gather
// through the transposed lists, so that no two threads write to one place.
#pragma once

#include "delta/backends/cuda/device/elements.h"

namespace delta::cuda {

struct Tap {
  Index source;
  Index in_window;
  float weight;
};

// An AxisMap. The taps of position p are those from starts[p] up to starts[p + 1].
struct TapList {
  const Index* starts;
  const Tap* taps;
};

struct TapLists {
  TapList rows;
  TapList columns;

  // Calls `visit(source position, row tap, column tap)`.
  template <class Visit>
  DELTA_ANYWHERE void for_each(const Position& at, Visit visit) const {
    for (Index r = rows.starts[at.row]; r < rows.starts[at.row + 1]; ++r) {
      for (Index c = columns.starts[at.column]; c < columns.starts[at.column + 1]; ++c) {
        visit(Position{at.sample, rows.taps[r].source, columns.taps[c].source, at.channel}, rows.taps[r],
              columns.taps[c]);
      }
    }
  }
};

// With a filter, which is [row][column][channel], the weights come from there.
template <int kWidth>
struct WeighTaps {
  TapLists lists;
  Box from;
  Box to;
  Floats in;
  Floats filter;
  Index filter_columns;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    const Position at = to.position(thread * kWidth);
    auto sum = Lanes<kWidth>::all(0);
    lists.for_each(at, [&](const Position& source, const Tap& row, const Tap& column) {
      const Index tap = row.in_window * filter_columns + column.in_window;
      sum.add_product(in.load<kWidth>(from.index(source)), filter.data != nullptr
                                                               ? filter.load<kWidth>(tap * to.channels + at.channel)
                                                               : Lanes<kWidth>::all(row.weight * column.weight));
    });
    out.store(thread * kWidth, sum);
  }
};

struct Offset {
  int32_t rows;
  int32_t columns;
};

// One share of a depthwise filter's gradient: that of every `shares`th pixel.
template <int kWidth>
struct SumTaps {
  Box image_box;
  Box incoming_box;
  // Its samples are the shares.
  Box sums_box;
  Offset stride;
  Offset dilation;
  Offset before;
  Floats image;
  Floats incoming;
  Floats partials;

  DELTA_ANYWHERE void operator()(Index thread) const {
    const Position tap = sums_box.position(thread * kWidth);
    const Index pixels = incoming_box.samples * incoming_box.rows * incoming_box.columns;
    auto sum = Lanes<kWidth>::all(0);
    for (Index pixel = tap.sample; pixel < pixels; pixel += sums_box.samples) {
      const Index index = pixel * incoming_box.channels + tap.channel;
      const Position at = incoming_box.position(index);
      // Those before the image wrap round to beyond it.
      const Index row = at.row * stride.rows + tap.row * dilation.rows - before.rows;
      const Index column = at.column * stride.columns + tap.column * dilation.columns - before.columns;
      if (row >= image_box.rows || column >= image_box.columns) continue;
      sum.add_product(image.load<kWidth>(image_box.index({at.sample, row, column, at.channel})),
                      incoming.load<kWidth>(index));
    }
    partials.store(thread * kWidth, sum);
  }
};

template <int kWidth>
struct PoolMaxima {
  TapLists lists;
  Box from;
  Box to;
  Floats in;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    auto largest = Lanes<kWidth>::all(-INFINITY);
    lists.for_each(to.position(thread * kWidth), [&](const Position& source, const Tap&, const Tap&) {
      const Lanes<kWidth> value = in.load<kWidth>(from.index(source));
      largest = Lanes<kWidth>::of([&](int lane) { return fmaxf(largest.at[lane], value.at[lane]); });
    });
    out.store(thread * kWidth, largest);
  }
};

// A pixel gets the gradient of each window in which none is larger, and none before it as large.
template <int kWidth>
struct PoolGradient {
  TapLists windows;
  TapLists covering;
  Box image_box;
  Box pooled_box;
  Floats image;
  Floats incoming;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    using Values = Lanes<kWidth>;
    const Index own_index = thread * kWidth;
    const Values own = image.load<kWidth>(own_index);
    Values sum = Values::all(0);
    covering.for_each(image_box.position(own_index), [&](const Position& window, const Tap&, const Tap&) {
      Values claim = incoming.load<kWidth>(pooled_box.index(window));
      windows.for_each(window, [&](const Position& source, const Tap&, const Tap&) {
        const Index index = image_box.index(source);
        const Values rival = image.load<kWidth>(index);
        claim = Values::of([&](int lane) {
          const bool loses = index < own_index ? rival.at[lane] >= own.at[lane] : rival.at[lane] > own.at[lane];
          return loses ? 0 : claim.at[lane];
        });
      });
      sum.add(claim);
    });
    out.store(own_index, sum);
  }
};

}  // namespace delta::cuda
