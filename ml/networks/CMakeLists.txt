delta_library(delta_ml_layers
  SOURCES
    initializers.cpp layer_kind.cpp network.cpp network_graph.cpp weights.cpp
    layers/activation_layers.cpp layers/channel_layers.cpp layers/convolution_layers.cpp layers/merging_layers.cpp
    layers/noise_layers.cpp layers/normalization_layers.cpp layers/resampling_layers.cpp layers/shaping_layers.cpp
  PUBLIC delta_config delta_engine)

# A network's source may name model files, which hold plain layers.
delta_library(delta_ml_networks
  SOURCES composites.cpp efficientnet.cpp encoders.cpp network_source.cpp
  PUBLIC delta_ml_layers
  PRIVATE delta_data delta_ml_model delta_ml_options)
