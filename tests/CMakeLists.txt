find_package(GTest REQUIRED)
add_compile_definitions(DELTA_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" $<$<TARGET_EXISTS:onnx_classes>:DELTA_HAS_ONNX>)

# delta_test(NAME SOURCES file... LIBRARIES target...): one program, and one CTest entry, per folder.
function(delta_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  # Tests spend their time in the libraries, and optimising GoogleTest's macros triples the build.
  target_compile_options(${name} PRIVATE -O0)
  delta_hide_from_fuzzer(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  # A hang must fail, and not hold up the rest. A sanitizer is many times slower.
  if(NOT DELTA_SANITIZE)
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  endif()
endfunction()

delta_library(random_network SOURCES support/random_network.cpp PUBLIC delta_conformance)
target_compile_options(random_network PRIVATE -O0)

add_subdirectory(base)
add_subdirectory(delta)
add_subdirectory(imagery)
add_subdirectory(config)
add_subdirectory(ml)
if(DELTA_HAS_CUDA)
  add_subdirectory(cuda)
endif()
add_subdirectory(subcommands)
add_subdirectory(library)
add_subdirectory(fuzz)
