delta_test(ml_data_test
  SOURCES preprocessing_test.cpp sampling_test.cpp survey_test.cpp
  LIBRARIES delta_ml_data GDAL::GDAL)
