delta_test(model_test
  SOURCES keras_test.cpp model_test.cpp nasa_samples_test.cpp round_trip_test.cpp
  LIBRARIES delta_engine delta_imagery delta_ml_model GDAL::GDAL)
target_compile_definitions(model_test PRIVATE DELTA_KERAS_MODELS="${PROJECT_SOURCE_DIR}/tests/keras/models")
