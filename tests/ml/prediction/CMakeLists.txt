delta_test(ml_prediction_test SOURCES prediction_test.cpp LIBRARIES delta_ml_prediction GDAL::GDAL)
