# Eigen 3.4 and 5 both serve, and no request for a version finds both.
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(hwy 1.0.3 REQUIRED)
delta_uses(Highway ${hwy_VERSION})
delta_uses(Eigen ${Eigen3_VERSION})

# engine_library(NAME FOLDERS folder... [PUBLIC target...] [PRIVATE target...])
# takes every source in and below those folders.
function(engine_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;PUBLIC;PRIVATE")
  list(TRANSFORM arg_FOLDERS APPEND /*.cpp)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${arg_FOLDERS})
  delta_library(${name} SOURCES ${sources} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

engine_library(delta_graph FOLDERS tensor graph PUBLIC delta_base PRIVATE Eigen3::Eigen)
engine_library(delta_vm FOLDERS vm PUBLIC delta_graph)
engine_library(delta_compiler FOLDERS compiler PUBLIC delta_vm)
engine_library(delta_reference FOLDERS backends/reference PUBLIC delta_vm PRIVATE Eigen3::Eigen)

engine_library(delta_cpu FOLDERS backends/cpu PUBLIC delta_compiler PRIVATE hwy::hwy)
# Each includes itself once for every instruction set.
set_source_files_properties(backends/cpu/simd/array_routines.cpp backends/cpu/simd/conv_routines.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The kernels keep vectors in arrays, which those of a size unknown when compiling do not allow. SSSE3 and the
# extensions of AVX-512 would add build time and nothing else.
set(unwanted "HWY_SSSE3|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV")
if(hwy_VERSION VERSION_GREATER 1.0.3)
  # Later releases keep adding such extensions, in the bits below that of AVX-512.
  string(APPEND unwanted "|HWY_SSE2|(HWY_AVX3-1)")
endif()
target_compile_definitions(delta_cpu PRIVATE "HWY_DISABLED_TARGETS=(${unwanted})")

file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp backends/*.cpp)
delta_library(delta_engine
  SOURCES ${sources}
  PUBLIC delta_compiler delta_cpu delta_reference PRIVATE ${CMAKE_DL_LIBS})

engine_library(delta_conformance FOLDERS conformance PUBLIC delta_engine)
# It only builds graphs, and optimising it takes longer than all their runs.
set_source_files_properties(conformance/cases.cpp PROPERTIES COMPILE_OPTIONS -O0)

delta_hide_from_fuzzer(delta_reference delta_cpu delta_conformance)

if(DELTA_HAS_CUDA)
  add_subdirectory(backends/cuda)
endif()
