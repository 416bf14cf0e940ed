find_package(CLI11 REQUIRED)

add_executable(delta
  benchmark.cpp
  classify.cpp
  command.cpp
  command_line.cpp
  demo.cpp
  main.cpp
  test.cpp
  train.cpp
)
target_link_libraries(delta PRIVATE
  CLI11::CLI11
  delta_ml_benchmark
  delta_ml_demo
  delta_ml_options
  delta_ml_prediction
  delta_ml_training
)
target_compile_definitions(delta PRIVATE DELTA_VERSION="${PROJECT_VERSION}")
delta_warnings(delta)
# The parser runs once, and optimising it takes longer than all its runs together.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
