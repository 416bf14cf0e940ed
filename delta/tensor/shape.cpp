#include "delta/tensor/shape.h"

#include <fmt/ranges.h>

#include <numeric>

#include "base/error.h"

namespace delta {

Shape::Shape(std::span<const int64_t> sizes) : rank_(sizes.size()) {
  DELTA_ASSERT(rank_ <= kMaxRank);
  std::copy(sizes.begin(), sizes.end(), sizes_.begin());
  double count = 1;
  for (const int64_t size : sizes) {
    if (size < 1) throw Error(fmt::format("would give the empty shape {}", to_string(*this)), "use larger tiles");
    count *= static_cast<double>(size);
  }
  if (count > kMaxElements) {
    throw Error(fmt::format("would give the shape {}, which no memory could hold", to_string(*this)),
                "use smaller tiles or batches, or a narrower network");
  }
}

int64_t Shape::elements() const {
  return std::accumulate(sizes_.begin(), sizes_.begin() + rank_, int64_t{1}, std::multiplies());
}

Shape Shape::with_four_axes() const {
  std::array<int64_t, kMaxRank> all{1, 1, 1, 1};
  std::copy_n(sizes_.begin(), rank_, all.end() - rank_);
  return Shape(all);
}

Shape Shape::with_channels(int64_t channels) const {
  DELTA_ASSERT(rank_ > 0);
  auto sizes = sizes_;
  sizes[rank_ - 1] = channels;
  return Shape(std::span<const int64_t>(sizes.data(), rank_));
}

std::string to_string(Extent extent) { return fmt::format("{}x{}", extent.rows, extent.columns); }

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape.sizes(), ",")); }

std::string to_string(DType dtype) {
  return std::array{"f32", "f64", "i32", "f16", "bf16"}[static_cast<size_t>(dtype)];
}
std::string to_string(const TensorType& type) { return to_string(type.dtype) + to_string(type.shape); }

}  // namespace delta
