# Eigen 3.4 and 5 both serve, and no request for a version finds both.
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(hwy 1.0.3 REQUIRED)
delta_uses(Highway ${hwy_VERSION})
delta_uses(Eigen ${Eigen3_VERSION})

delta_library(delta_graph
  SOURCES
    tensor/shape.cpp tensor/tensor.cpp
    graph/attributes.cpp graph/autodiff.cpp graph/axis_map.cpp graph/footprint.cpp graph/graph.cpp
    graph/graph_text.cpp graph/operation.cpp graph/sliding.cpp
    graph/ops/activation.cpp graph/ops/arithmetic.cpp graph/ops/channels.cpp graph/ops/convolution.cpp
    graph/ops/depthwise.cpp graph/ops/dropout.cpp graph/ops/labels.cpp graph/ops/normalization.cpp
    graph/ops/reduction.cpp graph/ops/registry.cpp graph/ops/remapping.cpp graph/ops/resampling.cpp
    graph/ops/sources.cpp graph/ops/team_sums.cpp graph/ops/update.cpp
  PUBLIC delta_base PRIVATE Eigen3::Eigen)

delta_library(delta_vm
  SOURCES
    vm/listing.cpp vm/parameter_store.cpp vm/program.cpp vm/tape_machine.cpp vm/team_kernels.cpp vm/thread_team.cpp
    vm/watches.cpp
  PUBLIC delta_graph)

delta_library(delta_compiler
  SOURCES
    compiler/arena_plan.cpp compiler/batch_norm_folding.cpp compiler/common_subexpressions.cpp compiler/compile.cpp
    compiler/constant_folding.cpp compiler/dead_code.cpp compiler/liveness.cpp compiler/placement.cpp
    compiler/cropping.cpp compiler/early_sums.cpp compiler/precision.cpp compiler/recomputation.cpp
    compiler/simplify.cpp
  PUBLIC delta_vm)

delta_library(delta_reference
  SOURCES
    backends/reference/pixel_kernels.cpp backends/reference/reference_backend.cpp
    backends/reference/window_kernels.cpp
  PUBLIC delta_vm PRIVATE Eigen3::Eigen)

delta_library(delta_cpu
  SOURCES
    backends/cpu/broadcasting.cpp backends/cpu/class_kernels.cpp backends/cpu/context.cpp backends/cpu/cpu_backend.cpp
    backends/cpu/chain.cpp backends/cpu/chain_kernel.cpp backends/cpu/depthwise_kernels.cpp
    backends/cpu/distribution.cpp backends/cpu/remap_kernel.cpp backends/cpu/runs.cpp
    backends/cpu/elementwise_kernels.cpp backends/cpu/fused_ops.cpp backends/cpu/fusion.cpp backends/cpu/lowering.cpp
    backends/cpu/limits.cpp backends/cpu/pixel_kernels.cpp
    backends/cpu/conv/algorithms.cpp backends/cpu/conv/direct.cpp backends/cpu/conv/filter_sums.cpp
    backends/cpu/conv/geometry.cpp backends/cpu/conv/images.cpp backends/cpu/conv/kernels.cpp
    backends/cpu/conv/fusion.cpp backends/cpu/conv/bundles.cpp backends/cpu/conv/operations.cpp
    backends/cpu/conv/sharing.cpp backends/cpu/conv/tiled.cpp
    backends/cpu/simd/array_routines.cpp backends/cpu/simd/conv_routines.cpp backends/cpu/simd/dispatch.cpp
  PUBLIC delta_compiler PRIVATE hwy::hwy)
# The kernels keep vectors in arrays, which those of a size unknown when compiling do not allow. SSSE3 and the
# extensions of AVX-512 would add build time and nothing else.
set(unwanted "HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
if(hwy_VERSION VERSION_GREATER 1.0.3)
  # Later releases keep adding such extensions, in the bits below that of AVX-512.
  string(APPEND unwanted "|HWY_SSE2|(HWY_AVX3-1)")
endif()
target_compile_definitions(delta_cpu PRIVATE "HWY_DISABLED_TARGETS=(${unwanted})")

delta_library(delta_engine
  SOURCES backends/gpu_module.cpp engine.cpp
  PUBLIC delta_compiler delta_cpu delta_reference PRIVATE ${CMAKE_DL_LIBS})

delta_library(delta_conformance
  SOURCES
    conformance/cases.cpp conformance/conv_cases.cpp conformance/experiment.cpp conformance/networks.cpp
    conformance/self_test.cpp conformance/team_test.cpp
  PUBLIC delta_engine)
# They only build graphs, and optimising them takes longer than all their runs.
set_source_files_properties(conformance/cases.cpp conformance/conv_cases.cpp conformance/networks.cpp
  PROPERTIES COMPILE_OPTIONS -O0)

delta_hide_from_fuzzer(delta_reference delta_cpu delta_conformance)

if(DELTA_HAS_CUDA)
  add_subdirectory(backends/cuda)
endif()
