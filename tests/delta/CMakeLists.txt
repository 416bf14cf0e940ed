add_library(engine_cases STATIC cases.cpp conv_cases.cpp experiment.cpp networks.cpp)
target_link_libraries(engine_cases PUBLIC delta_engine)
target_compile_options(engine_cases PRIVATE -O0)

delta_test(engine_test
  SOURCES compiler_test.cpp conformance_test.cpp conv_test.cpp cropping_test.cpp graph_test.cpp tape_machine_test.cpp
  LIBRARIES engine_cases)

# Replaces the global allocator, so it is a program of its own.
delta_test(allocation_test SOURCES allocation_test.cpp LIBRARIES engine_cases)

add_executable(operation_speed EXCLUDE_FROM_ALL operation_speed.cpp)
target_link_libraries(operation_speed PRIVATE engine_cases)
