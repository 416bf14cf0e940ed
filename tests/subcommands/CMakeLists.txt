# program_test(NAME file...): tests that run the real program.
function(program_test name)
  delta_test(${name} SOURCES ${ARGN}
    LIBRARIES delta_imagery delta_workflows GDAL::GDAL nlohmann_json::nlohmann_json)
  target_compile_definitions(${name} PRIVATE DELTA_PROGRAM="$<TARGET_FILE:delta>")
  add_dependencies(${name} delta)
endfunction()

program_test(subcommands_test
  classify_test.cpp debug_test.cpp export_test.cpp info_test.cpp inspect_test.cpp nasa_classify_test.cpp
  nasa_training_test.cpp one_file_test.cpp reuse_test.cpp train_test.cpp)
target_compile_definitions(subcommands_test PRIVATE DELTA_KERAS_MODELS="${PROJECT_SOURCE_DIR}/tests/keras/models")

program_test(quantity_test quantity_test.cpp)

program_test(scoring_test scoring_test.cpp)

program_test(plan_test plan_test.cpp)

program_test(validation_test validation_test.cpp)

program_test(manual_test manual_test.cpp)
target_link_libraries(manual_test PRIVATE delta_manual)

program_test(formats_test formats_test.cpp)

program_test(job_test job_test.cpp)

program_test(buckets_test buckets_test.cpp)

program_test(assess_test assess_test.cpp)
target_link_libraries(assess_test PRIVATE delta_workflows)

program_test(review_test review_test.cpp)

program_test(label_next_test label_next_test.cpp)

program_test(limits_test limits_test.cpp)

program_test(runs_test keeping_test.cpp secrets_test.cpp)

program_test(resume_test kill_test.cpp received_run_test.cpp resume_test.cpp)

program_test(time_limit_test time_limit_test.cpp)

program_test(scenes_test labels_test.cpp mask_band_test.cpp scenes_test.cpp validate_test.cpp)
target_compile_definitions(scenes_test PRIVATE DELTA_LABELS_MANUAL="${PROJECT_SOURCE_DIR}/docs/labels.md"
  DELTA_SCENES_MANUAL="${PROJECT_SOURCE_DIR}/docs/scenes.md")

program_test(maps_test batch_test.cpp maps_test.cpp shards_test.cpp)

program_test(styles_test styles_test.cpp)

program_test(losses_test losses_test.cpp)

program_test(novelty_test novelty_test.cpp)

if(DELTA_HAS_CUDA)
  program_test(devices_test devices_test.cpp self_test_test.cpp)
  target_compile_definitions(devices_test PRIVATE DELTA_DOUBLE_MODULE="$<TARGET_FILE:cuda_double_module>"
    $<$<BOOL:${DELTA_HAS_NCCL}>:DELTA_HAS_NCCL>)
  add_dependencies(devices_test cuda_double_module)
endif()

if(TARGET delta_mpi)
  program_test(ranks_test ranks_test.cpp)
  target_compile_definitions(ranks_test PRIVATE DELTA_MPIRUN="${MPIEXEC_EXECUTABLE}")
  if(DELTA_HAS_NCCL)
    target_sources(ranks_test PRIVATE rank_devices_test.cpp)
    target_compile_definitions(ranks_test PRIVATE DELTA_DOUBLE_MODULE="$<TARGET_FILE:cuda_double_module>"
      DELTA_MPI_MODULE="$<TARGET_FILE:delta_mpi>")
    add_dependencies(ranks_test cuda_double_module)
  endif()
else()
  add_test(NAME ranks_test COMMAND ${CMAKE_COMMAND} -E echo "skipped: this build has no MPI")
  set_tests_properties(ranks_test PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endif()

program_test(foreign_models_test foreign_models_test.cpp)
target_compile_definitions(foreign_models_test PRIVATE DELTA_KERAS_MODELS="${PROJECT_SOURCE_DIR}/tests/keras/models")

target_link_libraries(foreign_models_test PRIVATE onnx_classes)
target_compile_definitions(foreign_models_test PRIVATE DELTA_ONNX_OPERATORS="${PROJECT_SOURCE_DIR}/tests/onnx/operators")
program_test(onnx_test onnx_test.cpp)
target_link_libraries(onnx_test PRIVATE delta_workflows)
target_compile_definitions(onnx_test PRIVATE DELTA_ONNX_FIXTURES="${PROJECT_SOURCE_DIR}/tests/onnx/fixtures")
