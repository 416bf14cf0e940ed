delta_test(subcommands_test
  SOURCES classify_test.cpp debug_test.cpp inspect_test.cpp one_file_test.cpp train_test.cpp
          export_test.cpp info_test.cpp nasa_classify_test.cpp nasa_training_test.cpp reuse_test.cpp
  LIBRARIES delta_imagery delta_ml_model delta_ml_runs GDAL::GDAL)
target_compile_definitions(subcommands_test PRIVATE DELTA_PROGRAM="$<TARGET_FILE:delta>")
add_dependencies(subcommands_test delta)
target_compile_definitions(subcommands_test PRIVATE DELTA_KERAS_MODELS="${PROJECT_SOURCE_DIR}/tests/keras/models")

delta_test(resume_test SOURCES kill_test.cpp resume_test.cpp LIBRARIES delta_imagery delta_ml_runs GDAL::GDAL)
target_compile_definitions(resume_test PRIVATE DELTA_PROGRAM="$<TARGET_FILE:delta>")
add_dependencies(resume_test delta)

delta_test(labels_test SOURCES labels_test.cpp LIBRARIES delta_imagery delta_ml_runs GDAL::GDAL nlohmann_json::nlohmann_json)
target_compile_definitions(labels_test PRIVATE DELTA_PROGRAM="$<TARGET_FILE:delta>"
                                               DELTA_LABELS_MANUAL="${PROJECT_SOURCE_DIR}/docs/labels.md")
add_dependencies(labels_test delta)

delta_test(maps_test SOURCES batch_test.cpp maps_test.cpp LIBRARIES delta_imagery delta_ml_model delta_ml_runs GDAL::GDAL)
target_compile_definitions(maps_test PRIVATE DELTA_PROGRAM="$<TARGET_FILE:delta>")
add_dependencies(maps_test delta)
