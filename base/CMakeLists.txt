find_package(fmt REQUIRED GLOBAL)
delta_uses(fmt ${fmt_VERSION})
find_package(Threads REQUIRED GLOBAL)

delta_library(delta_base
  SOURCES atomic_file.cpp error.cpp interrupt.cpp log.cpp machine.cpp progress.cpp thread_pool.cpp wording.cpp
  PUBLIC fmt::fmt Threads::Threads)
