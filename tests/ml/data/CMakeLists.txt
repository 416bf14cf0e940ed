delta_test(ml_data_test
  SOURCES preprocessing_test.cpp sampling_test.cpp split_test.cpp survey_test.cpp
  LIBRARIES delta_ml_data GDAL::GDAL)

delta_test(label_placing_test SOURCES label_placing_test.cpp vector_labels_test.cpp LIBRARIES delta_ml_data GDAL::GDAL)

delta_test(label_reading_test SOURCES longitudes_test.cpp LIBRARIES delta_ml_data GDAL::GDAL)
