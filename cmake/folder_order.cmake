# Fails if a source includes a header of a later folder, or breaks another rule of docs/architecture.md.
# The build runs it, as `cmake -P cmake/folder_order.cmake` does.
cmake_minimum_required(VERSION 3.25)

# A folder may use those before it.
set(folders
  base/system
  base
  base/files

  data
  delta/tensor
  delta/graph
  delta/graph/ops
  delta/vm
  delta/compiler
  delta/backends/reference
  delta/backends/cpu/simd
  delta/backends/cpu/kernels
  delta/backends/cpu/conv
  delta/backends/cpu
  delta/backends
  delta/backends/cuda/device
  delta/backends/cuda
  delta
  delta/conformance

  config
  config/expressions
  config/layers

  imagery/gdal
  imagery/grids
  imagery/rasters
  imagery/scenes
  imagery/products
  imagery/vectors
  imagery/search
  imagery/labels
  imagery/maps
  imagery/polygons
  imagery/pictures

  ml/networks
  ml/networks/layers
  ml/optimizers
  ml/losses
  ml/metrics
  ml/tasks
  ml/data
  ml/novelty
  ml/survey
  ml/splits
  ml/model
  ml/debugging
  ml/options
  ml/architectures
  ml/prediction
  ml/opinions
  ml/training
  ml/planning

  formats/native
  formats/keras
  formats/onnx
  formats

  nasa

  cluster/ranks
  cluster/shards
  cluster/jobs

  runs/config
  runs/folder
  runs/checkpoints
  runs/report
  runs/tracking

  workflows
  workflows/mapping
  workflows/preparation
  workflows/training
  workflows/export
  workflows/assessment
  workflows/review
  workflows/inspection
  workflows/benchmark
  workflows/demo

  library/include/delta
  library
  library/example
  subcommands
  subcommands/manual)
# None of these uses another.
set(apart "^(delta|config|imagery)/")
set(most_files 40)
set(system_headers "csignal|signal.h|unistd.h|fcntl.h|dlfcn.h|sched.h|pthread.h|spawn.h|poll.h|termios.h|pwd.h|dirent.h")
string(APPEND system_headers "|malloc.h|link.h|(sys|linux|netinet|arpa)/.+")

cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
set(faults "")
list(TRANSFORM folders REPLACE "/.*" "" OUTPUT_VARIABLE top_folders)
list(REMOVE_DUPLICATES top_folders)
foreach(top IN LISTS top_folders)
  file(GLOB_RECURSE unlisted RELATIVE ${root} ${root}/${top}/*.h ${root}/${top}/*.cpp)
  list(TRANSFORM unlisted REPLACE "/[^/]+$" "")
  list(REMOVE_ITEM unlisted ${folders})
  if(unlisted)
    string(APPEND faults "  ${unlisted} must be listed in cmake/folder_order.cmake\n")
  endif()
endforeach()

set(usable "")
foreach(folder IN LISTS folders)
  list(APPEND usable ${folder})
  file(GLOB sources RELATIVE ${root} ${root}/${folder}/*.h ${root}/${folder}/*.cpp ${root}/${folder}/*.cu)
  list(LENGTH sources count)
  if(count GREATER most_files)
    string(APPEND faults "  ${folder} has ${count} source files, and may have ${most_files}\n")
  endif()
  foreach(source IN LISTS sources)
    string(REGEX MATCH "${apart}" own_part ${source})
    file(STRINGS ${root}/${source} includes REGEX "^#include (\".*/|<(${system_headers})>)")
    foreach(line IN LISTS includes)
      if(line MATCHES "\"((.+)/[^/\"]+)\"")
        set(header ${CMAKE_MATCH_1})
        set(used ${CMAKE_MATCH_2})
        string(REGEX MATCH "${apart}" part ${header})
        if(NOT used IN_LIST usable OR (own_part AND part AND NOT own_part STREQUAL part))
          string(APPEND faults "  ${source} may not include ${header}\n")
        endif()
      elseif(NOT folder STREQUAL base/system)
        string(APPEND faults "  ${source} has ${line}, which belongs in base/system\n")
      endif()
    endforeach()
  endforeach()
endforeach()

if(faults)
  message(FATAL_ERROR "See \"Folders\" in docs/architecture.md:\n${faults}")
endif()
