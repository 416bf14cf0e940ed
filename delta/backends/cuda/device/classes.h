// Bodies across a pixel's classes, one thread to a pixel. Their output may be their first input.
#pragma once

#include "delta/backends/cuda/device/elements.h"

namespace delta::cuda {

struct Logits {
  Floats values;
  Index classes;

  // A class's probability is exp(logit - largest) / total.
  struct Scale {
    float largest;
    float total;
  };
  DELTA_ANYWHERE float get(Index pixel, Index index) const { return values.get(pixel * classes + index); }
  DELTA_ANYWHERE Scale scale(Index pixel) const {
    Scale result{get(pixel, 0), 0};
    for (Index i = 1; i < classes; ++i) result.largest = fmaxf(result.largest, get(pixel, i));
    for (Index i = 0; i < classes; ++i) result.total += expf(get(pixel, i) - result.largest);
    return result;
  }
  DELTA_ANYWHERE float probability(Index pixel, Index index, const Scale& by) const {
    return expf(get(pixel, index) - by.largest) / by.total;
  }
};

struct SoftmaxPixels {
  Logits logits;
  Floats out;

  DELTA_ANYWHERE void operator()(Index pixel) const {
    const Logits::Scale scale = logits.scale(pixel);
    for (Index i = 0; i < logits.classes; ++i) out.set(pixel * logits.classes + i, logits.probability(pixel, i, scale));
  }
};

struct SoftmaxGradientPixels {
  Floats incoming;
  Floats probabilities;
  Index classes;
  Floats out;

  DELTA_ANYWHERE void operator()(Index pixel) const {
    const Index first = pixel * classes;
    float mean = 0;
    for (Index i = first; i < first + classes; ++i) mean += incoming.get(i) * probabilities.get(i);
    for (Index i = first; i < first + classes; ++i) out.set(i, (incoming.get(i) - mean) * probabilities.get(i));
  }
};

// Gives [pixel][loss, whether it is labelled].
struct CrossEntropyPixels {
  Logits logits;
  const int32_t* labels;
  Floats weights;
  Floats out;

  DELTA_ANYWHERE void operator()(Index pixel) const {
    const int32_t label = labels[pixel];
    if (label < 0) return out.store(2 * pixel, Lanes<2>::all(0));
    const Logits::Scale scale = logits.scale(pixel);
    const float surprise = logf(scale.total) - (logits.get(pixel, label) - scale.largest);
    out.store<2>(2 * pixel, {{weights.get(label) * surprise, 1}});
  }
};

struct FinishCrossEntropy {
  Floats sums;
  Floats mean;
  Floats divisor;

  DELTA_ANYWHERE void operator()(Index) const {
    const float count = fmaxf(sums.get(1), 1);
    mean.set(0, sums.get(0) / count);
    divisor.set(0, count);
  }
};

struct CrossEntropyGradientPixels {
  Logits logits;
  const int32_t* labels;
  Floats factors;
  Floats out;

  DELTA_ANYWHERE void operator()(Index pixel) const {
    const int32_t label = labels[pixel];
    const Logits::Scale scale = logits.scale(pixel);
    for (Index i = 0; i < logits.classes; ++i) {
      const float error = logits.probability(pixel, i, scale) - (static_cast<int32_t>(i) == label ? 1.0F : 0.0F);
      out.set(pixel * logits.classes + i, label < 0 ? 0 : error * factors.get(label));
    }
  }
};

// One thread to an element.
struct LookUpRows {
  const int32_t* labels;
  Floats table;
  Index channels;
  Floats out;

  DELTA_ANYWHERE void operator()(Index thread) const {
    const int32_t label = labels[thread / channels];
    out.set(thread, label < 0 ? 0 : table.get(label * channels + thread % channels));
  }
};

}  // namespace delta::cuda
