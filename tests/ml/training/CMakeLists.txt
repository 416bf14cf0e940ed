delta_test(training_test
  SOURCES keras_test.cpp plan_parts_test.cpp team_test.cpp training_loop_test.cpp training_step_test.cpp
  LIBRARIES delta_workflows GDAL::GDAL)
target_compile_definitions(training_test PRIVATE DELTA_KERAS_FIXTURE="${PROJECT_SOURCE_DIR}/tests/keras/training.json")

delta_test(pacer_test SOURCES pacer_test.cpp LIBRARIES delta_ml)
