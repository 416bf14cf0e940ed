delta_test(ml_data_test
  SOURCES preprocessing_test.cpp sampling_test.cpp survey_ground_test.cpp survey_test.cpp
  LIBRARIES delta_workflows GDAL::GDAL)

delta_test(split_test SOURCES balanced_split_test.cpp split_test.cpp LIBRARIES delta_workflows GDAL::GDAL)

delta_test(label_placing_test SOURCES label_placing_test.cpp vector_labels_test.cpp LIBRARIES delta_workflows GDAL::GDAL)

delta_test(label_reading_test
  SOURCES label_codes_test.cpp label_noise_test.cpp longitudes_test.cpp point_tables_test.cpp
  LIBRARIES delta_workflows GDAL::GDAL)

delta_test(training_bands_test SOURCES training_bands_test.cpp LIBRARIES delta_workflows GDAL::GDAL)
