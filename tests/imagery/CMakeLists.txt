delta_test(imagery_test
  SOURCES containers_test.cpp files_test.cpp map_writer_test.cpp scene_test.cpp
  LIBRARIES delta_imagery GDAL::GDAL)
