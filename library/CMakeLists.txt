add_library(delta_shared SHARED delta.cpp turns.cpp)
target_include_directories(delta_shared INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(delta_shared INTERFACE cxx_std_17)
target_link_libraries(delta_shared PRIVATE delta_workflows)
target_link_options(delta_shared PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(delta_shared PROPERTIES
  OUTPUT_NAME delta
  EXPORT_NAME delta
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
delta_warnings(delta_shared)
