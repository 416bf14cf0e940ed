# All but the launching of kernels. It links none of NVIDIA's libraries, so that the tests can put a double behind it.
add_library(delta_cuda_host OBJECT
  chain_kernels.cpp conv_descriptors.cpp convolver.cpp cuda_backend.cpp early_uploads.cpp fusion.cpp lowering.cpp
  operations.cpp pixel_kernels.cpp stream.cpp window_kernels.cpp)
target_include_directories(delta_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})
target_link_libraries(delta_cuda_host PUBLIC delta_compiler)
delta_warnings(delta_cuda_host)

add_library(delta_cuda_kernels STATIC device/launch.cu)
target_include_directories(delta_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(delta_cuda_kernels PRIVATE --expt-relaxed-constexpr)
target_link_libraries(delta_cuda_kernels INTERFACE CUDA::cudart_static CUDA::cublas ${CUDNN_LIBRARY})

if(DELTA_HAS_NCCL)
  target_sources(delta_cuda_host PRIVATE nccl_team.cpp)
  target_include_directories(delta_cuda_host SYSTEM PUBLIC ${NCCL_INCLUDE_DIR})
  target_link_libraries(delta_cuda_kernels INTERFACE ${NCCL_LIBRARY})
else()
  target_sources(delta_cuda_host PRIVATE no_nccl.cpp)
endif()

add_library(delta_cuda MODULE)
target_link_libraries(delta_cuda PRIVATE delta_cuda_host delta_cuda_kernels)
target_link_options(delta_cuda PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(delta_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINKER_LANGUAGE CXX)
