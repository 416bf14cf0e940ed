find_package(ZLIB REQUIRED GLOBAL)
delta_uses(zlib ${ZLIB_VERSION_STRING})
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C GLOBAL)
delta_uses(HDF5 ${HDF5_VERSION})

delta_library(delta_ml_model
  SOURCES
    description.cpp input_description.cpp model.cpp safetensors.cpp
    keras/arguments.cpp keras/child_process.cpp keras/export.cpp keras/flatten.cpp keras/hdf5_reader.cpp
    keras/hdf5_writer.cpp keras/import.cpp keras/nasa_config.cpp keras/saved_model.cpp keras/tensor_bundle.cpp
    keras/weight_matching.cpp
  PUBLIC delta_ml_data delta_ml_layers
  PRIVATE delta_ml_options HDF5::HDF5 ZLIB::ZLIB)
