delta_library(delta_ml_runs
  SOURCES checkpoint_files.cpp difference.cpp figure_table.cpp heartbeat.cpp run_lock.cpp run_mirror.cpp
          run_record.cpp run_search.cpp stored_run.cpp
  PUBLIC delta_config delta_ml_metrics
  PRIVATE delta_ml_model)
