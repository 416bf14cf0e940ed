// The backend for one NVIDIA GPU, and the module's entry.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "delta/backends/cuda/planning.h"
#include "delta/backends/gpu.h"
#include "delta/tensor/random.h"

namespace delta {
namespace cuda {
namespace {

// Takes the next run's inputs to the GPU while it computes this one.
class EarlyUploads {
 public:
  explicit EarlyUploads(Stream& stream) : stream_(stream), side_(stream) {}

  void send(const void* host, int64_t bytes) {
    const int64_t offset = std::exchange(wanted_, wanted_ + round_up(bytes, kAlignment));
    // Allocating would wait for the computation, so the room is made afterwards, for the next time.
    if (wanted_ > capacity_) return;
    arrived_.clear();
    std::byte* staged = static_cast<std::byte*>(pinned_.get()) + offset;
    std::memcpy(staged, host, bytes);
    check(cudaStreamWaitEvent(side_.use(), taken_.get()), "take a tensor");
    check(cudaMemcpyAsync(on_device_.get() + offset, staged, bytes, cudaMemcpyHostToDevice, side_.use()),
          "take a tensor");
    sent_.push_back({host, bytes, offset});
  }

  // With each flush of the stream. What was sent since the one before can then be taken, until the next.
  void settle() {
    if (!sent_.empty()) check(cudaStreamSynchronize(side_.use()), "take a tensor");
    arrived_.swap(sent_);
    sent_.clear();
    const int64_t wanted = std::exchange(wanted_, 0);
    // They only save time, so they must not take memory that a run may need.
    if (wanted <= capacity_ || wanted > stream_.free_memory() / 2) return;
    arrived_.clear();
    capacity_ = 0;
    pinned_ = stream_.pin(wanted);
    on_device_ = stream_.allocate(wanted);
    check(cudaEventRecord(taken_.get(), stream_.use()), "take a tensor");
    capacity_ = wanted;
  }

  // False if these bytes are not on the device.
  bool take(void* device, const void* host, int64_t bytes) {
    const auto upload = std::ranges::find(arrived_, host, &Upload::host);
    if (upload == arrived_.end() || upload->bytes != bytes) return false;
    stream_.copy(device, on_device_.get() + upload->offset, bytes);
    check(cudaEventRecord(taken_.get(), stream_.use()), "take a tensor");
    return true;
  }

 private:
  struct Upload {
    const void* host;
    int64_t bytes;
    int64_t offset;
  };

  Stream& stream_;
  Pinned pinned_;
  Buffer on_device_;
  SideStream side_;
  Event taken_ = stream_.make_event();
  int64_t capacity_ = 0;
  int64_t wanted_ = 0;
  std::vector<Upload> sent_;
  std::vector<Upload> arrived_;
};

void require_usable(const Types& types) {
  for (const TensorType& type : types) {
    if (type.dtype == DType::f64) throw Error("the CUDA backend has no double precision", "use the reference backend");
    if (type.shape.elements() > std::numeric_limits<int32_t>::max()) {
      throw Error(fmt::format("{} has more elements than a GPU's kernels can count", to_string(type)),
                  "use a smaller batch or tile");
    }
  }
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(const Gpu& gpu, DType precision) : gpu_(gpu), precision_(precision), stream_(gpu.index) {
    add_chain_kernels(table_);
    add_window_kernels(table_);
    add_pixel_kernels(table_);
  }
  ~CudaBackend() override { team_ = nullptr; }  // it refers to the stream

  std::string name() const override {
    return fmt::format("GPU {} ({}, {})", gpu_.index, gpu_.name, to_string(precision_));
  }
  DType precision() const override { return precision_; }

  void fuse(Graph& graph) const override { join_chains(graph, kChainRules); }
  void lower(Graph& graph) const override { cuda::lower(graph); }
  Kernel kernel(const Operation& op, const Types& inputs, const Types& outputs) override {
    require_usable(inputs);
    require_usable(outputs);
    if (const auto* chain = op.as<Pointwise>()) require_usable({{chain->shape}});
    if (const auto* conv = op.as<LibraryConv>()) return convolver_(*conv, outputs[0].dtype);
    return table_.plan(op, {stream_, inputs, outputs});
  }
  Recording record(const std::function<void()>& launch) override { return stream_.record(launch); }

  std::optional<int64_t> free_memory() const override { return stream_.free_memory(); }
  Buffer allocate(int64_t bytes) override { return stream_.allocate(bytes); }
  void upload(void* device, const void* host, int64_t bytes) override {
    if (!early_.take(device, host, bytes)) stream_.upload(device, host, bytes);
  }
  void download(void* host, const void* device, int64_t bytes) override { stream_.download(host, device, bytes); }
  void copy(void* to, const void* from, int64_t bytes) override { stream_.copy(to, from, bytes); }
  void flush() override {
    stream_.flush();
    early_.settle();
  }
  void upload_early(const void* host, int64_t bytes) override { early_.send(host, bytes); }

  void join(std::shared_ptr<Team> hosts) override { team_ = make_nccl_team(stream_, std::move(hosts)); }

 private:
  Gpu gpu_;
  DType precision_;
  Stream stream_;
  EarlyUploads early_{stream_};
  ConvPlanner convolver_ = make_conv_planner(stream_);
  Kernels table_;
};

// It selects no device, since that would take memory on each of a shared machine's.
Gpu describe_gpu(int index) {
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, index); status != cudaSuccess) {
    cudaGetLastError();
    return {.index = index, .name = "unknown", .problem = cudaGetErrorString(status)};
  }
  Gpu gpu{index, properties.name, 10 * properties.major + properties.minor,
          static_cast<int64_t>(properties.totalGlobalMem)};
  gpu.identity = static_cast<int64_t>(hash_text({properties.uuid.bytes, sizeof(properties.uuid.bytes)}));
  if (const int least = least_capability(); gpu.capability < least) {
    gpu.problem = fmt::format("this build needs compute capability {}.{}", least / 10, least % 10);
  }
  return gpu;
}

GpuSurvey survey() {
  GpuSurvey found;
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    cudaGetLastError();
    return {.problem = status == cudaErrorNoDevice ? "" : cudaGetErrorString(status)};
  }
  for (int index = 0; index < count; ++index) found.gpus.push_back(describe_gpu(index));
  int driver = 0;
  cudaDriverGetVersion(&driver);
  found.versions = fmt::format("driver {}, CUDA {}, cuDNN {}", driver, CUDART_VERSION, cudnnGetVersion());
  return found;
}

std::shared_ptr<Backend> make_backend(const Gpu& gpu, DType precision) {
  try {
    return std::make_shared<CudaBackend>(gpu, precision);
  } catch (const Error& error) {
    throw Error(fmt::format("GPU {} ({}) cannot start: {}", gpu.index, gpu.name, error.what()),
                "if another program has it, choose others with CUDA_VISIBLE_DEVICES, or give --gpus 0");
  }
}

}  // namespace
}  // namespace cuda

const GpuDriver* delta_gpu_driver() {
  static constexpr GpuDriver kDriver{cuda::survey, cuda::make_backend};
  return &kDriver;
}

}  // namespace delta
