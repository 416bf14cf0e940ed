find_package(ZLIB REQUIRED GLOBAL)
delta_uses(zlib ${ZLIB_VERSION_STRING})

delta_library(delta_ml_model
  SOURCES
    description.cpp input_description.cpp model.cpp output_meaning.cpp output_range.cpp safetensors.cpp
    keras/arguments.cpp keras/child_process.cpp keras/export.cpp keras/flatten.cpp keras/hdf5_reader.cpp
    keras/hdf5_writer.cpp keras/import.cpp keras/nasa_config.cpp keras/operations.cpp keras/outputs.cpp
    keras/saved_model.cpp keras/tensor_bundle.cpp keras/weight_matching.cpp
  PUBLIC delta_ml_data delta_ml_layers
  PRIVATE delta_ml_options HDF5::HDF5 ZLIB::ZLIB)

# Only the protobuf classes are used, since an old ONNX library refuses newer opsets.
find_package(Protobuf QUIET GLOBAL)
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h)
find_library(ONNX_PROTO_LIBRARY onnx_proto)
if(Protobuf_FOUND AND ONNX_INCLUDE_DIR AND ONNX_PROTO_LIBRARY)
  add_library(onnx_classes INTERFACE)
  target_include_directories(onnx_classes SYSTEM INTERFACE ${ONNX_INCLUDE_DIR})
  target_compile_definitions(onnx_classes INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)
  target_link_libraries(onnx_classes INTERFACE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
  set(onnx_sources
    onnx/activation_rules.cpp onnx/arithmetic_rules.cpp onnx/axis_rules.cpp onnx/decision_rules.cpp onnx/export.cpp
    onnx/file.cpp onnx/folding.cpp onnx/graph_writer.cpp onnx/import.cpp onnx/layer_export.cpp onnx/metadata.cpp
    onnx/pixel_rules.cpp onnx/resizing_rules.cpp onnx/translation.cpp onnx/window_rules.cpp)
  # They handle nodes, and only array.cpp handles the weights.
  set_source_files_properties(${onnx_sources} PROPERTIES COMPILE_OPTIONS -O1)
  target_sources(delta_ml_model PRIVATE onnx/array.cpp ${onnx_sources})
  target_link_libraries(delta_ml_model PRIVATE onnx_classes)
  delta_uses(Protobuf ${Protobuf_VERSION})
else()
  message(STATUS "No ONNX: delta will not read or write .onnx files")
  target_sources(delta_ml_model PRIVATE onnx/no_onnx.cpp)
endif()
