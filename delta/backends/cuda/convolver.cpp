// Convolutions through cuDNN, and those that are matrix products through cuBLAS.
#include <algorithm>
#include <map>

#include "delta/backends/cuda/conv_descriptors.h"
#include "delta/backends/cuda/planning.h"

namespace delta::cuda {
namespace {

using Pass = LibraryConv::Pass;

// What NVIDIA advises for the newest devices. With its own, cuBLAS would allocate while a program is recorded.
constexpr int64_t kProductWorkspaceBytes = 32 << 20;
constexpr size_t kWorkspaceAlignment = 256;

// Runs must repeat, sums are in float32, and float32 means all of its digits.
bool is_acceptable(cudnnBackendNumericalNote_t note, DType dtype) {
  switch (note) {
    case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
    case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
    // Winograd's transforms magnify rounding errors, which only float32 and small tiles can afford.
    case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13: return false;
    case CUDNN_NUMERICAL_NOTE_WINOGRAD: return !is_half(dtype);
    case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
    case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS: return is_half(dtype);
    default: return true;
  }
}

bool is_acceptable(const Descriptor& config, DType dtype) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t handle = engine.get();
  if (!config.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &handle)) return false;
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  const std::optional<int64_t> count =
      engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, std::ssize(notes), notes.data());
  return count && std::all_of(notes.begin(), notes.begin() + std::min(*count, std::ssize(notes)),
                              [&](cudnnBackendNumericalNote_t note) { return is_acceptable(note, dtype); });
}

// The likeliest to be fast first. They are chosen from the shapes, never by timing.
template <cudnnBackendHeurMode_t kMode>
std::vector<Descriptor> suggested_configs(const Descriptor& graph) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph);
  heuristics.set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, kMode);
  if (!heuristics.try_to_finalize()) return {};
  const int64_t count =
      heuristics.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr).value_or(0);
  if (count == 0) return {};
  std::vector<Descriptor> configs;
  std::vector<cudnnBackendDescriptor_t> handles(count);
  for (auto& handle : handles) handle = configs.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
  const int64_t given =
      heuristics.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, handles.data()).value_or(0);
  return {configs.begin(), configs.begin() + std::min(given, count)};
}

// Every engine, with its default settings. The heuristics do not know which ones are acceptable, and may name none.
std::vector<Descriptor> default_configs(const Descriptor& graph) {
  int64_t count = 0;
  if (!graph.read(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, CUDNN_TYPE_INT64, 1, &count)) return {};
  std::vector<Descriptor> configs;
  for (int64_t index = 0; index < count; ++index) {
    Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    engine.set(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
    engine.set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, index);
    if (!engine.try_to_finalize()) continue;
    Descriptor config(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    config.set(CUDNN_ATTR_ENGINECFG_ENGINE, engine);
    if (config.try_to_finalize()) configs.push_back(config);
  }
  return configs;
}

class Convolver {
 public:
  explicit Convolver(Stream& stream) : stream_(stream), product_workspace_(stream.allocate(kProductWorkspaceBytes)) {
    cudnnHandle_t cudnn = nullptr;
    check(cudnnCreate(&cudnn), "start cuDNN");
    cudnn_.reset(cudnn);
    check(cudnnSetStream(cudnn, stream.use()), "start cuDNN");
    cublasHandle_t cublas = nullptr;
    check(cublasCreate(&cublas), "start cuBLAS");
    cublas_.reset(cublas);
    // Setting the stream forgets the workspace, so it comes first.
    check(cublasSetStream(cublas, stream.use()), "start cuBLAS");
    check(cublasSetWorkspace(cublas, product_workspace_.get(), kProductWorkspaceBytes), "start cuBLAS");
    check(cublasSetMathMode(cublas, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "start cuBLAS");
  }

  Kernel kernel(const LibraryConv& conv, DType dtype) {
    if (conv.is_matrix_product()) return {[this, conv](const KernelCall& call) { multiply(conv, call); }};
    std::erase_if(plans_, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<const Plan>& cached = plans_[Operation(conv).describe() + to_string(dtype)];
    const auto plan = cached.expired() ? std::make_shared<const Plan>(make_plan(conv, dtype)) : cached.lock();
    cached = plan;
    return {[this, plan, pass = conv.pass](const KernelCall& call) { execute(*plan, pass, call); },
            plan->workspace_bytes + static_cast<int64_t>(kWorkspaceAlignment)};
  }

 private:
  struct Plan {
    Descriptor graph;
    Descriptor execution;
    int64_t workspace_bytes;
  };

  Plan make_plan(const LibraryConv& conv, DType dtype) const {
    stream_.use();
    Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, cudnn_.get());
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, describe_operation(conv, dtype));
    graph.finalize();
    // Some engines unfold the image, which takes many times its memory.
    const int64_t most_workspace =
        (256 << 20) + 2 * (TensorType{conv.image}.bytes() + TensorType{conv.result()}.bytes());
    std::optional<Plan> leanest;
    for (const auto configs_for :
         {&suggested_configs<CUDNN_HEUR_MODE_A>, &suggested_configs<CUDNN_HEUR_MODE_FALLBACK>, &default_configs}) {
      for (const Descriptor& config : configs_for(graph)) {
        if (!is_acceptable(config, dtype)) continue;
        Plan plan{graph, Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR), 0};
        plan.execution.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, cudnn_.get());
        plan.execution.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
        if (!plan.execution.try_to_finalize() ||
            !plan.execution.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &plan.workspace_bytes))
          continue;
        if (plan.workspace_bytes <= most_workspace) return plan;
        if (!leanest || plan.workspace_bytes < leanest->workspace_bytes) leanest.emplace(plan);
      }
    }
    if (leanest) return *leanest;
    fail("plan a convolution", "cuDNN has no exact engine whose results repeat for " + Operation(conv).describe() +
                                   " in " + to_string(dtype));
  }

  void execute(const Plan& plan, Pass pass, const KernelCall& call) const {
    // Those of the two inputs and the output.
    constexpr std::array<std::array<int64_t, 3>, 3> kIds = {
        {{kImageId, kFilterId, kResultId}, {kResultId, kFilterId, kImageId}, {kImageId, kResultId, kFilterId}}};
    const std::array<void*, 3> pointers = {call.inputs[0].data, call.inputs[1].data, call.outputs[0].data};
    void* workspace = call.workspace;
    size_t room = plan.workspace_bytes + kWorkspaceAlignment;
    std::align(kWorkspaceAlignment, plan.workspace_bytes, workspace, room);

    stream_.use();
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 3, kIds[static_cast<size_t>(pass)].data());
    pack.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3, pointers.data());
    pack.set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace);
    pack.finalize();
    check(cudnnBackendExecute(cudnn_.get(), plan.execution.get(), pack.get()), "convolve");
  }

  // cuBLAS goes column by column. So it sees an image as channels by pixels, and a filter as inputs by outputs.
  void multiply(const LibraryConv& conv, const KernelCall& call) const {
    const auto pixels = static_cast<int>(conv.image.pixels());
    const auto inputs = static_cast<int>(conv.image.channels());
    const auto outputs = static_cast<int>(conv.filters);
    const DType dtype = call.outputs[0].type.dtype;
    const cudaDataType type = dtype == DType::f16 ? CUDA_R_16F : dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_32F;
    const auto product = [&](cublasOperation_t turn_left, size_t left, cublasOperation_t turn_right, int rows,
                             int columns, int depth) {
      const float one = 1;
      const float zero = 0;
      stream_.use();
      check(cublasGemmEx(cublas_.get(), turn_left, turn_right, rows, columns, depth, &one, call.inputs[left].data, type,
                         turn_left == CUBLAS_OP_N ? rows : depth, call.inputs[1 - left].data, type,
                         turn_right == CUBLAS_OP_N ? depth : columns, &zero, call.outputs[0].data, type, rows,
                         CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
            "multiply matrices");
    };
    if (conv.pass == Pass::forward) product(CUBLAS_OP_T, 1, CUBLAS_OP_N, outputs, pixels, inputs);
    if (conv.pass == Pass::data) product(CUBLAS_OP_N, 1, CUBLAS_OP_N, inputs, pixels, outputs);
    if (conv.pass == Pass::filter) product(CUBLAS_OP_N, 0, CUBLAS_OP_T, inputs, outputs, pixels);
  }

  Stream& stream_;
  Buffer product_workspace_;
  Handle<cudnnHandle_t, cudnnDestroy> cudnn_;
  Handle<cublasHandle_t, cublasDestroy> cublas_;
  // By description. Planning takes milliseconds, and layers and programs repeat their shapes.
  std::map<std::string, std::weak_ptr<const Plan>> plans_;
};

}  // namespace

ConvPlanner make_conv_planner(Stream& stream) {
  return std::bind_front(&Convolver::kernel, std::make_shared<Convolver>(stream));
}

}  // namespace delta::cuda
