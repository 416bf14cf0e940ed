#include "delta/tensor/tensor.h"

#include <Eigen/Core>
#include <cstdlib>
#include <cstring>

#include "base/rounding.h"
#include "base/system/memory.h"
#include "base/wording.h"

namespace delta {
namespace {

[[noreturn]] void fail_to_allocate(int64_t bytes) {
  throw Error("cannot allocate " + format_bytes(static_cast<double>(bytes)),
              "use a smaller batch or tile, or free some memory");
}

// Kernels stride through many rows at once, which with small pages would overrun the TLB.
Buffer allocate_huge(int64_t bytes) {
  Buffer buffer = map_huge_pages(bytes);
  if (!buffer) fail_to_allocate(bytes);
  return buffer;
}

template <class Action>
auto with_elements(const TensorView& view, Action action) {
  if (view.type.dtype == DType::f32) return action(view.as<float>());
  if (view.type.dtype == DType::f64) return action(view.as<double>());
  const auto count = static_cast<size_t>(view.shape().elements());
  if (view.type.dtype == DType::f16) return action(std::span(static_cast<Eigen::half*>(view.data), count));
  if (view.type.dtype == DType::bf16) return action(std::span(static_cast<Eigen::bfloat16*>(view.data), count));
  return action(view.as<int32_t>());
}

}  // namespace

Buffer allocate_on_host(int64_t bytes) {
  if (bytes >= kHugePage) return allocate_huge(bytes);
  const size_t length = round_up(bytes > 0 ? bytes : 1, kAlignment);
  void* memory = std::aligned_alloc(kAlignment, length);
  if (memory == nullptr) fail_to_allocate(bytes);
  return {static_cast<std::byte*>(std::memset(memory, 0, length)), [](std::byte* block) { std::free(block); }};
}

double TensorView::at(int64_t index) const {
  return with_elements(*this, [&](auto elements) { return static_cast<double>(elements[index]); });
}

std::vector<double> TensorView::to_doubles() const {
  return with_elements(*this, [](auto elements) { return std::vector<double>(elements.begin(), elements.end()); });
}

void TensorView::assign(std::span<const double> values) const {
  with_elements(*this, [&]<class T>(std::span<T> elements) {
    DELTA_ASSERT(values.size() == elements.size());
    for (size_t i = 0; i < values.size(); ++i) elements[i] = static_cast<T>(values[i]);
  });
}

Tensor::Tensor(const TensorType& type) : buffer_(allocate_on_host(type.bytes())), view_{type, buffer_.get()} {}

Tensor::Tensor(const TensorType& type, const std::vector<double>& values) : Tensor(type) { view_.assign(values); }

Tensor Tensor::copy_of(const TensorView& view) {
  Tensor copy(view.type);
  std::memcpy(copy.view_.data, view.data, view.type.bytes());
  return copy;
}

}  // namespace delta
