file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS networks/*.yaml report/*.css)

set(entries "")
foreach(file IN LISTS files)
  file(READ ${file} text)
  string(APPEND entries "      {\"${file}\", R\"built_in(${text})built_in\"},\n")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
configure_file(built_in_files.cpp.in built_in_files.cpp @ONLY)

delta_library(delta_data SOURCES ${CMAKE_CURRENT_BINARY_DIR}/built_in_files.cpp)
