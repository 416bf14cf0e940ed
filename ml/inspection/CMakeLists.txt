delta_library(delta_ml_inspection
  SOURCES
    batch_report.cpp config_report.cpp contact_sheet.cpp data_report.cpp diagrams.cpp model_info.cpp
    network_report.cpp run_comparison.cpp run_info.cpp subject.cpp target_batch.cpp
  PUBLIC delta_ml_report delta_ml_training
  PRIVATE delta_ml_prediction)
