delta_library(delta_ml_losses SOURCES loss.cpp PUBLIC delta_config delta_graph)
