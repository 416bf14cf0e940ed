delta_test(tracking_test
  SOURCES destinations_test.cpp mlflow_test.cpp parameters_test.cpp tensorboard_test.cpp
  LIBRARIES delta_imagery delta_workflows GDAL::GDAL)
target_compile_definitions(tracking_test PRIVATE
  DELTA_PROGRAM="$<TARGET_FILE:delta>" DELTA_READ_BACK="${CMAKE_CURRENT_SOURCE_DIR}/read_back.py")
add_dependencies(tracking_test delta)
