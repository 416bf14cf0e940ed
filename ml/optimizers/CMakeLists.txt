delta_library(delta_ml_optimizers
  SOURCES loss_scaling.cpp optimizer.cpp orthogonalisation.cpp schedule.cpp
  PUBLIC delta_config delta_graph)
