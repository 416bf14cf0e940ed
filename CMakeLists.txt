cmake_minimum_required(VERSION 3.25)
project(delta VERSION 0.1.0 LANGUAGES C CXX)

option(DELTA_BUILD_TESTS "Build the tests" ON)
option(DELTA_WARNINGS_AS_ERRORS "Stop at any compiler warning in delta's sources" OFF)
set(DELTA_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/settings.cmake)
include(cmake/cuda.cmake)

add_subdirectory(base)
add_subdirectory(delta)
add_subdirectory(imagery)
add_subdirectory(config)
add_subdirectory(data)
add_subdirectory(ml)
add_subdirectory(subcommands)
add_subdirectory(library)
add_subdirectory(packaging)

if(DELTA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
