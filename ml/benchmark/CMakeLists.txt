delta_library(delta_ml_benchmark
  SOURCES benchmark.cpp profile.cpp
  PUBLIC delta_engine delta_ml_networks PRIVATE delta_ml_training)
