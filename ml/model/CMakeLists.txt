find_package(ZLIB REQUIRED GLOBAL)
delta_uses(zlib ${ZLIB_VERSION_STRING})

delta_library(delta_ml_model
  SOURCES description.cpp input_description.cpp model.cpp safetensors.cpp
  PUBLIC delta_ml_data delta_ml_networks
  PRIVATE ZLIB::ZLIB)
