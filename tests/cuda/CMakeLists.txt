add_library(cuda_double OBJECT double_libraries.cpp double_runtime.cpp double_streams.cpp)
target_link_libraries(cuda_double PUBLIC delta_cuda_host delta_reference)
set_target_properties(cuda_double delta_reference PROPERTIES POSITION_INDEPENDENT_CODE ON)

delta_test(cuda_backend_test SOURCES backend_test.cpp LIBRARIES cuda_double delta_cuda_host random_network delta_cpu)
if(DELTA_HAS_NCCL)
  target_sources(cuda_double PRIVATE double_nccl.cpp)
  delta_test(cuda_teamwork_test SOURCES teamwork_test.cpp LIBRARIES cuda_double delta_cuda_host delta_workflows)
endif()
delta_test(cuda_libraries_test
  SOURCES convolver_test.cpp tolerance_test.cpp LIBRARIES cuda_double delta_cuda_host delta_conformance delta_cpu)
delta_test(cuda_descriptors_test
  SOURCES descriptors_test.cpp LIBRARIES delta_cuda_host delta_cuda_kernels delta_workflows)

# Stands in for the module, and for the driver, beside a copy of the program.
add_library(cuda_double_module MODULE)
target_link_libraries(cuda_double_module PRIVATE cuda_double delta_cuda_host)
target_link_options(cuda_double_module PRIVATE LINKER:--exclude-libs,ALL)

# The kit builds its own. This one keeps the source compiling.
add_executable(gpu_kit_runner ../gpu_kit/runner.cpp)
target_link_libraries(gpu_kit_runner PRIVATE delta_conformance delta_cuda_host delta_cuda_kernels)
