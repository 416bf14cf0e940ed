find_package(CLI11 REQUIRED)
delta_uses(CLI11 ${CLI11_VERSION})

delta_library(delta_commands EXCEPT "^(main.cpp|manual/)" PUBLIC delta_workflows PRIVATE CLI11::CLI11)

add_executable(delta main.cpp)
target_link_libraries(delta PRIVATE delta_commands)
get_property(libraries GLOBAL PROPERTY DELTA_LIBRARIES)
list(JOIN libraries ", " libraries)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS "DELTA_LIBRARIES=\"${libraries}\"")
delta_warnings(delta)
if(DELTA_HAS_CUDA)
  add_dependencies(delta delta_cuda)
endif()
if(TARGET delta_mpi)
  add_dependencies(delta delta_mpi)
endif()
# The parser runs once, and optimising it takes longer than all its runs together.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_subdirectory(manual)
