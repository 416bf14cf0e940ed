find_package(fmt REQUIRED GLOBAL)
delta_uses(fmt ${fmt_VERSION})
find_package(Iconv REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

delta_library(delta_base
  PUBLIC fmt::fmt Threads::Threads ${UTF8PROC_LIBRARY}
  PRIVATE Iconv::Iconv ${CMAKE_DL_LIBS})
target_include_directories(delta_base SYSTEM PUBLIC ${UTF8PROC_INCLUDE_DIR} PRIVATE ${XXHASH_INCLUDE_DIR})
# From fmt 12.2 on, the light header that the sources include lacks fmt::format without this.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_definitions(delta_base PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS "DELTA_VERSION=\"${PROJECT_VERSION}\"")
