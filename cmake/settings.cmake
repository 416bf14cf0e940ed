# Compiler settings, and the function that declares each folder's library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The program, the installed library and the CUDA module are linked from the same objects.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# An installed program finds the libraries that it was built with, such as those of a conda environment.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON CACHE BOOL "Keep the folders of linked libraries when installing")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# -O3 doubles the build's time and gains nothing: the hot loops are vectorised by hand.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

if(DELTA_SANITIZE)
  add_compile_options(-fsanitize=${DELTA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${DELTA_SANITIZE})
  add_compile_definitions(DELTA_SANITIZED)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
endif()

# For targets that parse nothing: counting their branches for the fuzzer would only slow them.
function(delta_hide_from_fuzzer)
  if(DELTA_SANITIZE MATCHES fuzzer)
    foreach(name ${ARGN})
      target_compile_options(${name} PRIVATE -fno-sanitize=fuzzer-no-link)
    endforeach()
  endif()
endfunction()

option(DELTA_UNITY_BUILD "Compile each folder as one file" ON)

# Most of a source's time goes on headers and templates that its neighbours use too, so each folder is compiled as
# one file. CMake leaves out the sources that have options of their own.
function(delta_join_folders name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${DELTA_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${name} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(GET path PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# delta_library(NAME [SOURCES file... | EXCEPT regex] [PUBLIC target...] [PRIVATE target...])
# Without SOURCES it takes every source in and below the folder, so that a new file needs no line here.
function(delta_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCEPT" "SOURCES;PUBLIC;PRIVATE")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
  endif()
  if(arg_EXCEPT)
    list(FILTER arg_SOURCES EXCLUDE REGEX ${arg_EXCEPT})
  endif()
  add_library(${name} STATIC ${arg_SOURCES})
  delta_join_folders(${name})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  delta_warnings(${name})
endfunction()

# For sources whose plain loops see every pixel. -O2 vectorises no loop of unknown length, and none that chooses
# between floats unless they may be compared without regard to traps. Results stay the same.
function(delta_vectorise)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")
endfunction()

# Names a library for `delta --version`.
function(delta_uses name version)
  set_property(GLOBAL APPEND PROPERTY DELTA_LIBRARIES "${name} ${version}")
endfunction()

function(delta_warnings name)
  # Designated initialisers leave fields at their defaults on purpose.
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  if(DELTA_WARNINGS_AS_ERRORS)
    target_compile_options(${name} PRIVATE -Werror)
  endif()
endfunction()
