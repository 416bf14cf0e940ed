delta_test(options_test SOURCES device_choice_test.cpp options_test.cpp LIBRARIES delta_ml_options)
target_compile_definitions(options_test PRIVATE DELTA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
