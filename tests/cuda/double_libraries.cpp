// The double's cuDNN and cuBLAS. They know a convolution only from its descriptors, and leave it to the reference.
#include <cublas_v2.h>
#include <cudnn.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>

#include "delta/backends/cuda/device/elements.h"
#include "delta/backends/reference/reference_backend.h"
#include "delta/graph/ops/convolution.h"
#include "delta/tensor/random.h"
#include "tests/cuda/double.h"
#include "tests/cuda/double_quirks.h"

struct cudnnContext {
  cudaStream_t stream = nullptr;
};
struct cublasContext {
  cudaStream_t stream = nullptr;
};

namespace delta::testing {

Quirks& quirks() {
  static Quirks only = std::getenv("DELTA_DOUBLE_FAULT") != nullptr
                           ? Quirks{.faulty = Quirks::Product::filter, .faulty_gain = 2}
                           : Quirks();
  return only;
}

namespace {

using Product = Quirks::Product;

// In the order that the heuristics give them. Only the last is right for float32.
enum Engine : int64_t {
  kUnrepeatable,
  kUnsupported,
  kUnreadable,
  kCoarse,
  kWinograd,
  kTensorCore,
  kPlain,
  kEngineCount
};

std::vector<cudnnBackendNumericalNote_t> notes_of(int64_t engine) {
  if (engine == kUnrepeatable) return {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC};
  if (engine == kCoarse) return {CUDNN_NUMERICAL_NOTE_WINOGRAD, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13};
  if (engine == kWinograd) return {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_WINOGRAD};
  if (engine == kTensorCore) return {CUDNN_NUMERICAL_NOTE_TENSOR_CORE};
  return {};
}

float with_quirks(float sum, Product product, int64_t index) {
  const Quirks& now = quirks();
  const auto error = static_cast<float>(RandomStream(now.seed, 0, index, uint64_t{0}).uniform(-1, 1));
  return sum * (1 + now.sum_error * error) * (product == now.faulty ? now.faulty_gain : 1);
}

bool loses_last_pixel(Product product) { return product == quirks().faulty && quirks().faulty_loses_last_pixel; }

struct Described {
  cudnnBackendDescriptorType_t type;
  bool is_final = false;
  // Enumerations, pointers and the bits of floats too.
  std::map<cudnnBackendAttributeName_t, std::vector<int64_t>> values;
  std::map<cudnnBackendAttributeName_t, std::vector<Described>> parts;

  int64_t value(cudnnBackendAttributeName_t name) const { return values.at(name).at(0); }
  const Described& part(cudnnBackendAttributeName_t name) const { return parts.at(name).at(0); }
};

Described& described(cudnnBackendDescriptor_t descriptor) { return *static_cast<Described*>(descriptor); }

// A tensor whose dimensions are listed N, C, H, W. `order` says which of them each axis of a dense copy is.
class Strided {
 public:
  Strided(const Described& tensor, const Described& pack, std::array<size_t, 4> order) {
    const std::vector<int64_t>& ids = pack.values.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    const auto place = std::ranges::find(ids, tensor.value(CUDNN_ATTR_TENSOR_UNIQUE_ID)) - ids.begin();
    const int64_t address = pack.values.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(place);
    require_rule(address % tensor.value(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) == 0, "a tensor is aligned as promised");
    const int64_t type = tensor.value(CUDNN_ATTR_TENSOR_DATA_TYPE);
    values_ = {reinterpret_cast<void*>(address), type == CUDNN_DATA_HALF       ? DType::f16
                                                 : type == CUDNN_DATA_BFLOAT16 ? DType::bf16
                                                                               : DType::f32};
    const std::vector<int64_t>& sizes = tensor.values.at(CUDNN_ATTR_TENSOR_DIMENSIONS);
    require_rule(!is_half(values_.dtype) || sizes[1] % 8 == 0, "tensor cores want channels in eights");
    shape_ = {sizes[order[0]], sizes[order[1]], sizes[order[2]], sizes[order[3]]};
    for (size_t axis = 0; axis < 4; ++axis) strides_[axis] = tensor.values.at(CUDNN_ATTR_TENSOR_STRIDES)[order[axis]];
    require_device_memory(values_.data, TensorType{{offset(shape_.elements() - 1) + 1}, values_.dtype}.bytes());
  }

  const Shape& shape() const { return shape_; }
  DType dtype() const { return values_.dtype; }
  Tensor read() const {
    Tensor dense(TensorType{shape_});
    for (int64_t i = 0; float& value : dense.floats()) value = values_.get(offset(i++));
    return dense;
  }
  void write(const Tensor& dense) const {
    for (int64_t i = 0; const float value : dense.floats()) values_.set(offset(i++), value);
  }

 private:
  cuda::Index offset(int64_t index) const {
    int64_t sum = 0;
    for (size_t axis = 4; axis-- > 0; index /= shape_[axis]) sum += index % shape_[axis] * strides_[axis];
    return static_cast<cuda::Index>(sum);
  }

  cuda::Floats values_;
  Shape shape_;
  std::array<int64_t, 4> strides_{};
};

std::function<void()> by_reference(Product product, const Operation& op, const Strided& first, const Strided& second,
                                   const Strided& out) {
  const Types inputs{{first.shape()}, {second.shape()}};
  require_rule(op.output_types(inputs)[0].shape == out.shape(), "a convolution's shapes agree");
  return [=] {
    const std::array given{first.read(), second.read()};
    if (loses_last_pixel(product)) std::ranges::fill(given[0].floats().last(first.shape().channels()), 0.0F);
    const Tensor result(TensorType{out.shape()});
    const std::array views{given[0].view(), given[1].view()};
    make_reference_backend()->kernel(op, inputs, {result.type()}).run({views, {&result.view(), 1}});
    for (int64_t i = 0; float& sum : result.floats()) sum = with_quirks(sum, product, i++);
    out.write(result);
  };
}

std::function<void()> convolution(const Described& operation, const Described& pack, int64_t engine) {
  const bool is_forward = operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR;
  const bool is_data = operation.type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
  const auto either = [&](auto forward, auto data, auto filter) {
    return is_forward ? forward : is_data ? data : filter;
  };
#define DELTA_NAME(forward, data, filter)                                                                      \
  either(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_##forward, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_##data, \
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_##filter)
  const Strided image(operation.part(DELTA_NAME(X, DX, X)), pack, {0, 2, 3, 1});
  const Strided filter(operation.part(DELTA_NAME(W, W, DW)), pack, {2, 3, 1, 0});
  const Strided result(operation.part(DELTA_NAME(Y, DY, DY)), pack, {0, 2, 3, 1});
  const Described& conv = operation.part(DELTA_NAME(CONV_DESC, CONV_DESC, CONV_DESC));
  require_rule(operation.value(DELTA_NAME(ALPHA, ALPHA, ALPHA)) == std::bit_cast<int32_t>(1.0F) &&
                   operation.value(DELTA_NAME(BETA, BETA, BETA)) == 0 &&
                   conv.value(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
               "it only knows plain cross-correlation");
#undef DELTA_NAME
  require_rule(engine == (is_half(image.dtype()) ? kTensorCore : kPlain), "the first engine that suits is taken");
  const auto pair = [&](cudnnBackendAttributeName_t name) {
    return Extent{conv.values.at(name).at(0), conv.values.at(name).at(1)};
  };
  const Sliding window{{filter.shape()[0], filter.shape()[1]},
                       pair(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                       pair(CUDNN_ATTR_CONVOLUTION_DILATIONS),
                       pair(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                       pair(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)};
  if (is_forward) return by_reference(Product::forward, ops::Conv{window}, image, filter, result);
  if (is_data)
    return by_reference(Product::data, ops::ConvTranspose{window, image.shape().extent()}, result, filter, image);
  return by_reference(Product::filter, ops::ConvFilterGradient{window}, image, result, filter);
}

// Column by column, as BLAS has it.
struct Matrix {
  Matrix(const void* data, cudaDataType type, int leading, cublasOperation_t turn, int rows, int columns)
      : values{const_cast<void*>(data), type == CUDA_R_16F    ? DType::f16
                                        : type == CUDA_R_16BF ? DType::bf16
                                                              : DType::f32},
        row_step(turn == CUBLAS_OP_N ? 1 : leading),
        column_step(turn == CUBLAS_OP_N ? leading : 1) {
    require_rule(leading >= (turn == CUBLAS_OP_N ? rows : columns), "a leading dimension covers a column");
    require_device_memory(data, TensorType{{index(rows - 1, columns - 1) + 1}, values.dtype}.bytes());
  }
  cuda::Index index(int row, int column) const { return row * row_step + column * column_step; }

  cuda::Floats values;
  int row_step;
  int column_step;
};

}  // namespace
}  // namespace delta::testing

using namespace delta::testing;

size_t cudnnGetVersion() { return 0; }
const char* cudnnGetErrorString(cudnnStatus_t) { return "failed"; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, cudnnBackendDescriptor_t* descriptor) {
  *descriptor = new Described{type};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  delete &described(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void* elements) {
  Described& target = described(descriptor);
  require_rule(!target.is_final, "a finalised descriptor cannot be changed");
  const bool is_wide = type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE ||
                       type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  const size_t size = is_wide ? 8 : 4;
  for (int64_t i = 0; i < count; ++i) {
    int64_t value = 0;
    std::memcpy(&value, static_cast<const char*>(elements) + i * size, size);
    target.values[name].push_back(value);
    if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR) continue;
    require_rule(target.parts[name].emplace_back(described(reinterpret_cast<void*>(value))).is_final,
                 "a part is finalised before it is used");
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  Described& target = described(descriptor);
  // One that is made by hand becomes like those of the heuristics.
  if (target.type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR) {
    const Described engine = target.part(CUDNN_ATTR_ENGINECFG_ENGINE);
    target.values[CUDNN_ATTR_ENGINE_GLOBAL_INDEX] = {engine.value(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)};
    target.parts[CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH] = {engine.part(CUDNN_ATTR_ENGINE_OPERATION_GRAPH)};
  }
  target.is_final =
      target.type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ||
      target.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).value(CUDNN_ATTR_ENGINE_GLOBAL_INDEX) != kUnsupported;
  return target.is_final ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t, int64_t room, int64_t* count, void* elements) {
  const Described& source = described(descriptor);
  require_rule(source.is_final, "only a finalised descriptor can be read");
  const auto fill = [&](int64_t i, int64_t engine) {
    Described& target = described(static_cast<cudnnBackendDescriptor_t*>(elements)[i]);
    target = {target.type, true, {{CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {engine}}}, source.parts};
  };
  *count = 1;
  if (name == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    *count = quirks().hides_engines ? kTensorCore : kEngineCount;
    for (int64_t i = 0; i < std::min(room, *count); ++i) fill(i, i);
  } else if (name == CUDNN_ATTR_ENGINECFG_ENGINE) {
    fill(0, source.value(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  } else if (name == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    const int64_t engine = source.value(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
    if (engine == kUnreadable) return CUDNN_STATUS_NOT_SUPPORTED;
    const std::vector<cudnnBackendNumericalNote_t> notes = notes_of(engine);
    *count = std::ssize(notes);
    std::copy_n(notes.begin(), std::min(room, *count), static_cast<cudnnBackendNumericalNote_t*>(elements));
  } else if (name == CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT) {
    *static_cast<int64_t*>(elements) = kEngineCount;
  } else {
    require_rule(name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, "it does not know that attribute");
    *static_cast<int64_t*>(elements) = quirks().workspace_bytes;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) {
  require_rule(described(plan).is_final && described(pack).is_final, "only a finalised plan can run");
  const Described& config = described(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Described& operation = config.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const int64_t address = described(pack).value(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  require_rule(address % 128 == 0, "a workspace is aligned to 128 bytes");
  void* workspace = reinterpret_cast<void*>(address);
  require_device_memory(workspace, quirks().workspace_bytes);
  enqueue(handle->stream,
          [workspace, work = convolution(operation, described(pack), config.value(CUDNN_ATTR_ENGINE_GLOBAL_INDEX))] {
            std::memset(workspace, 0xFF, quirks().workspace_bytes);
            work();
          });
  return CUDNN_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t) { return "failed"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  require_device_memory(workspace, static_cast<int64_t>(bytes));
  // It goes unused, and protecting its pages after every wait would take most of a test's time.
  enqueue(handle->stream, [=] { madvise(workspace, bytes, MADV_DONTNEED); });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t mode) {
  require_rule(mode != CUBLAS_TF32_TENSOR_OP_MATH, "float32 keeps its digits");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t turn_a, cublasOperation_t turn_b, int m, int n,
                            int k, const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t) {
  require_rule(
      compute == CUBLAS_COMPUTE_32F && *static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0,
      "it only knows plain products");
  enqueue(handle->stream, [=, left = Matrix(a, a_type, lda, turn_a, m, k), right = Matrix(b, b_type, ldb, turn_b, k, n),
                           out = Matrix(c, c_type, ldc, CUBLAS_OP_N, m, n)] {
    for (int cell = 0; cell < m * n; ++cell) {
      float sum = 0;
      int terms = 0;
      for (int i = 0; i < k; ++i) {
        const float term = left.values.get(left.index(cell % m, i)) * right.values.get(right.index(i, cell / m));
        sum += term;
        terms += term != 0 ? 1 : 0;
      }
      // A single term is exact in any order.
      out.values.set(out.index(cell % m, cell / m), terms > 1 ? with_quirks(sum, Product::matrices, cell) : sum);
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
