delta_test(engine_test
  SOURCES
    compiler_test.cpp conformance_test.cpp conv_test.cpp cropping_test.cpp graph_test.cpp
    precision_test.cpp tape_machine_test.cpp
  LIBRARIES random_network)

# Replaces the global allocator, so it is a program of its own. ThreadSanitizer allows no other than its own.
if(NOT DELTA_SANITIZE MATCHES thread)
  delta_test(allocation_test SOURCES allocation_test.cpp LIBRARIES delta_conformance)
endif()

add_executable(operation_speed EXCLUDE_FROM_ALL operation_speed.cpp)
target_link_libraries(operation_speed PRIVATE delta_conformance)
