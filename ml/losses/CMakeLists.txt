delta_library(delta_ml_losses
  SOURCES boundary_distances.cpp loss.cpp loss_kinds.cpp similarity.cpp targets.cpp
  PUBLIC delta_config delta_graph delta_imagery)
