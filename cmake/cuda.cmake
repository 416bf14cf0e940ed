# Looks for the CUDA toolkit with cuDNN, and for NCCL. Sets DELTA_HAS_CUDA and DELTA_HAS_NCCL.
option(DELTA_CUDA "Build the CUDA module if the toolkit and cuDNN are found" ON)
set(DELTA_HAS_CUDA OFF)
if(NOT DELTA_CUDA)
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_ROOT} PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDNN_ROOT} PATH_SUFFIXES lib)
if(NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::cublas OR NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  message(STATUS "No CUDA 12 or later with cuDNN 9: delta will compute on the CPU only")
  return()
endif()

find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${NCCL_ROOT} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${CUDAToolkit_LIBRARY_DIR} ${NCCL_ROOT} PATH_SUFFIXES lib)
if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  set(DELTA_HAS_NCCL ON)
else()
  message(STATUS "No NCCL: delta will train on one GPU at a time")
endif()

# Code for a major version runs on all of its minor ones, and the driver compiles the newest for later devices.
set(CMAKE_CUDA_ARCHITECTURES all-major CACHE STRING "GPU architectures to build for")
set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "The CUDA compiler")
enable_language(CUDA)
# CMake 3.25.1 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(DELTA_HAS_CUDA ON)
