delta_library(fuzz_targets
  SOURCES imagery_targets.cpp model_targets.cpp targets.cpp text_targets.cpp
  PUBLIC delta_workflows GDAL::GDAL GTest::gtest protobuf::libprotobuf)
target_compile_options(fuzz_targets PRIVATE -O0)

delta_test(fuzz_test SOURCES regressions_test.cpp LIBRARIES fuzz_targets)

# Every build compiles it, so that it cannot rot; only one for fuzzing can link it.
add_library(fuzzer_entry OBJECT fuzzer.cpp)
target_link_libraries(fuzzer_entry PUBLIC fuzz_targets)
if(DELTA_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzzer_entry)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
