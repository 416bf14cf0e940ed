#include "delta/vm/watches.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace delta {
namespace {

struct Tally {
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
  double sum = 0;
  int64_t nan = 0;
  int64_t infinite = 0;
};

template <class Values>
Tally tally_all(const Values& values) {
  Tally tally;
  for (const double value : values) {
    if (!std::isfinite(value)) {
      ++(std::isnan(value) ? tally.nan : tally.infinite);
      continue;
    }
    tally.least = std::min(tally.least, value);
    tally.most = std::max(tally.most, value);
    tally.sum += value;
  }
  return tally;
}

Tally tally_of(const Tensor& tensor) {
  return tensor.type().dtype == DType::f32 ? tally_all(tensor.floats()) : tally_all(tensor.view().to_doubles());
}

}  // namespace

std::optional<std::string> Watches::fault_in(const Tensor& tensor) const {
  if (!nan && !infinity) return std::nullopt;
  const Tally tally = tally_of(tensor);
  if (nan && tally.nan > 0) return "NaN";
  if (infinity && tally.infinite > 0) return "infinity";
  return std::nullopt;
}

std::string summarize(const Tensor& tensor) {
  std::string text = to_string(tensor.type());
  if (tensor.shape().rank() == 0) return fmt::format("{} {:.5g}", text, tensor.view().at(0));
  const Tally tally = tally_of(tensor);
  if (const int64_t finite = tensor.shape().elements() - tally.nan - tally.infinite; finite > 0) {
    text += fmt::format(" min {:.5g} mean {:.5g} max {:.5g}", tally.least, tally.sum / static_cast<double>(finite),
                        tally.most);
  }
  if (tally.nan > 0) text += fmt::format(", {} NaN", tally.nan);
  if (tally.infinite > 0) text += fmt::format(", {} infinite", tally.infinite);
  return text;
}

}  // namespace delta
