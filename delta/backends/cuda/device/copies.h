// Bodies that only rearrange.
#pragma once

#include "delta/backends/cuda/device/elements.h"

namespace delta::cuda {

// Some channels of every pixel.
struct ChannelRange {
  Floats values;
  Index pixel_pitch;
  Index first;
  Index count;
};

// Where `to` has more channels, they become zeros.
template <int kWidth>
struct CopyChannels {
  ChannelRange from;
  ChannelRange to;

  DELTA_ANYWHERE void operator()(Index thread) const {
    const Index pixel = thread * kWidth / to.count;
    const Index channel = thread * kWidth % to.count;
    to.values.store(pixel * to.pixel_pitch + to.first + channel,
                    channel < from.count ? from.values.load<kWidth>(pixel * from.pixel_pitch + from.first + channel)
                                         : Lanes<kWidth>::all(0));
  }
};

// Between the graph's filter, [tap][input][output], and the libraries', [output][tap][input], which may be padded.
struct RepackFilter {
  bool unpacks;
  Index taps;
  Index inputs;
  Index outputs;
  Index packed_inputs;
  Floats in;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    if (unpacks) {
      const Index row = thread / outputs;
      return out.set(thread, in.get((thread % outputs * taps + row / inputs) * packed_inputs + row % inputs));
    }
    const Index input = thread % packed_inputs;
    const Index tap = thread / packed_inputs % taps;
    const Index output = thread / packed_inputs / taps;
    out.set(thread, input < inputs && output < outputs ? in.get((tap * inputs + input) * outputs + output) : 0);
  }
};

}  // namespace delta::cuda
