delta_library(delta_ml_optimizers SOURCES optimizer.cpp schedule.cpp PUBLIC delta_config delta_graph)
