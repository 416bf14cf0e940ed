delta_test(ml_prediction_test SOURCES patchwork_test.cpp prediction_test.cpp LIBRARIES delta_ml_prediction GDAL::GDAL)
