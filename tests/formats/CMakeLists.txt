delta_test(model_test
  SOURCES keras_operations_test.cpp keras_test.cpp model_test.cpp nasa_samples_test.cpp
    onnx_operators_test.cpp round_trip_test.cpp
  LIBRARIES delta_engine delta_imagery delta_workflows GDAL::GDAL)
target_compile_definitions(model_test PRIVATE DELTA_KERAS_MODELS="${PROJECT_SOURCE_DIR}/tests/keras/models")

target_compile_definitions(model_test PRIVATE DELTA_ONNX_OPERATORS="${PROJECT_SOURCE_DIR}/tests/onnx/operators")
