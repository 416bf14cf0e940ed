#include "delta/backends/cuda/conv_descriptors.h"

#include "delta/tensor/tensor.h"

namespace delta::cuda {
namespace {

constexpr const char* kAction = "take a convolution's description";

// What each pass calls the same things.
struct Names {
  cudnnBackendDescriptorType_t operation;
  cudnnBackendAttributeName_t image, filter, result, window, alpha, beta;
};
constexpr std::array<Names, 3> kNames = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

// cuDNN lists channels second whatever the layout, which the strides give.
Descriptor describe_tensor(const Shape& shape, DType dtype, TensorId id) {
  // The most that any engine asks for.
  constexpr int64_t kPromisedAlignment = 16;
  static_assert(kAlignment % kPromisedAlignment == 0);
  const cudnnDataType_t type = dtype == DType::f16    ? CUDNN_DATA_HALF
                               : dtype == DType::bf16 ? CUDNN_DATA_BFLOAT16
                                                      : CUDNN_DATA_FLOAT;
  Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type);
  tensor.set(CUDNN_ATTR_TENSOR_DIMENSIONS, {shape[0], shape[3], shape[1], shape[2]});
  tensor.set(CUDNN_ATTR_TENSOR_STRIDES, {shape[1] * shape[2] * shape[3], 1, shape[2] * shape[3], shape[3]});
  tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, int64_t{id});
  tensor.set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, kPromisedAlignment);
  tensor.finalize();
  return tensor;
}

Descriptor describe_window(const Sliding& window) {
  const auto both = [](Extent extent) { return std::vector{extent.rows, extent.columns}; };
  Descriptor conv(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  conv.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  conv.set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION);
  conv.set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{2});
  conv.set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, both(window.before));
  conv.set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, both(window.after));
  conv.set(CUDNN_ATTR_CONVOLUTION_DILATIONS, both(window.dilation));
  conv.set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, both(window.stride));
  conv.finalize();
  return conv;
}

}  // namespace

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t handle = nullptr;
  check(cudnnBackendCreateDescriptor(type, &handle), kAction);
  handle_.reset(handle, cudnnBackendDestroyDescriptor);
}

void Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                     const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, count, values), kAction);
}

void Descriptor::set(cudnnBackendAttributeName_t name, const std::vector<int64_t>& values) {
  set(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
}

void Descriptor::set(cudnnBackendAttributeName_t name, const Descriptor& part) {
  set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.get());
  parts_.push_back(part);
}

std::optional<int64_t> Descriptor::read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                        int64_t room, void* values) const {
  int64_t count = 0;
  if (cudnnBackendGetAttribute(get(), name, type, room, &count, values) != CUDNN_STATUS_SUCCESS) return std::nullopt;
  return count;
}

void Descriptor::finalize() { check(cudnnBackendFinalize(get()), kAction); }

Descriptor describe_operation(const LibraryConv& conv, DType dtype) {
  const Names& names = kNames[static_cast<size_t>(conv.pass)];
  Descriptor operation(names.operation);
  operation.set(names.image, describe_tensor(conv.image, dtype, kImageId));
  operation.set(names.filter, describe_tensor(conv.filter(), dtype, kFilterId));
  operation.set(names.result, describe_tensor(conv.result(), dtype, kResultId));
  operation.set(names.window, describe_window(conv.window));
  operation.set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F);
  operation.set(names.beta, CUDNN_TYPE_FLOAT, 0.0F);
  operation.finalize();
  return operation;
}

}  // namespace delta::cuda
