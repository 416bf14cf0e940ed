delta_test(train_test SOURCES train_test.cpp LIBRARIES delta_imagery delta_ml_model GDAL::GDAL)
target_compile_definitions(train_test PRIVATE DELTA_PROGRAM="$<TARGET_FILE:delta>")
add_dependencies(train_test delta)
