delta_test(imagery_test
  SOURCES composites_test.cpp npy_test.cpp products_test.cpp remote_test.cpp files_test.cpp map_writer_test.cpp scene_test.cpp start_test.cpp
          band_identity_test.cpp companions_test.cpp stac_test.cpp
          patches_test.cpp
  LIBRARIES delta_imagery GDAL::GDAL)

delta_test(reading_test
  SOURCES ground_test.cpp layouts_test.cpp missing_data_test.cpp picture_test.cpp
  LIBRARIES delta_imagery GDAL::GDAL TIFF::TIFF)

delta_test(colors_test
  SOURCES class_colors_test.cpp
  LIBRARIES delta_imagery)

delta_test(features_test
  SOURCES feature_writer_test.cpp
  LIBRARIES delta_imagery GDAL::GDAL)
