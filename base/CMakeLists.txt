find_package(fmt REQUIRED GLOBAL)
delta_uses(fmt ${fmt_VERSION})
find_package(Threads REQUIRED GLOBAL)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

delta_library(delta_base
  SOURCES
    atomic_file.cpp buckets.cpp error.cpp fingerprint.cpp interrupt.cpp launcher.cpp log.cpp machine.cpp
    missing_file.cpp modules.cpp monitor.cpp places.cpp progress.cpp shared_work.cpp staging.cpp stand_in.cpp
    file_version.cpp locked_file.cpp output_guard.cpp unfinished_files.cpp
    thread_pool.cpp url_secrets.cpp version.cpp wording.cpp
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE ${CMAKE_DL_LIBS})
target_include_directories(delta_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
# From fmt 12.2 on, the light header that the sources include lacks fmt::format without this.
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  target_compile_definitions(delta_base PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS "DELTA_VERSION=\"${PROJECT_VERSION}\"")
