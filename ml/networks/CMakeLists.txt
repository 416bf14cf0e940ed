delta_library(delta_ml_networks
  SOURCES
    layer_kind.cpp network.cpp network_graph.cpp network_source.cpp weights.cpp
    layers/activation_layers.cpp layers/convolution_layers.cpp layers/normalization_layers.cpp
    layers/structure_layers.cpp
  PUBLIC delta_config delta_vm
  PRIVATE delta_data delta_ml_options)
