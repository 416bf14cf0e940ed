find_package(ZLIB REQUIRED GLOBAL)
delta_uses(zlib ${ZLIB_VERSION_STRING})

# From version 22 on, only Protobuf's own package names the Abseil libraries that it needs.
find_package(Protobuf CONFIG QUIET GLOBAL)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED GLOBAL)
endif()
delta_uses(Protobuf ${Protobuf_VERSION})

# Only the protobuf classes are used, since an old ONNX library refuses newer opsets.
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
add_library(onnx_classes INTERFACE)
target_include_directories(onnx_classes SYSTEM INTERFACE ${ONNX_INCLUDE_DIR})
target_compile_definitions(onnx_classes INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(onnx_classes INTERFACE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)

delta_library(delta_formats PUBLIC delta_ml PRIVATE HDF5::HDF5 ZLIB::ZLIB onnx_classes)
