delta_test(ml_prediction_test
  SOURCES averaging_test.cpp patchwork_test.cpp prediction_test.cpp tiling_test.cpp
  LIBRARIES delta_workflows GDAL::GDAL)
