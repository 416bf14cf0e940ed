delta_test(ml_report_test
  SOURCES browser_test.cpp report_test.cpp samples_test.cpp
  LIBRARIES delta_workflows GDAL::GDAL)
