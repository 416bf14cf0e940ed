find_package(ZLIB REQUIRED GLOBAL)

delta_library(delta_ml_model
  SOURCES description.cpp model.cpp safetensors.cpp
  PUBLIC delta_ml_networks
  PRIVATE ZLIB::ZLIB)
