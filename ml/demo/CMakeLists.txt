delta_library(delta_ml_demo
  SOURCES comparison.cpp demo.cpp landscape.cpp
  PUBLIC delta_ml_prediction delta_ml_training)
