find_package(nlohmann_json REQUIRED)

delta_library(delta_ml_metrics
  SOURCES confusion.cpp confusion_picture.cpp score_report.cpp
  PUBLIC delta_imagery
  PRIVATE nlohmann_json::nlohmann_json)
