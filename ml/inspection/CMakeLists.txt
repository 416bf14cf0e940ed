delta_library(delta_ml_inspection
  SOURCES
    batch_report.cpp config_report.cpp contact_sheet.cpp diagrams.cpp network_report.cpp subject.cpp target_batch.cpp
  PUBLIC delta_ml_training
  PRIVATE delta_ml_prediction)
