delta_test(networks_test
  SOURCES keras_layers_test.cpp networks_test.cpp
  LIBRARIES delta_engine delta_workflows)
target_compile_definitions(networks_test PRIVATE DELTA_KERAS_DIR="${PROJECT_SOURCE_DIR}/tests/keras")
