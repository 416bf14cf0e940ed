find_package(nlohmann_json REQUIRED GLOBAL)
find_package(yaml-cpp REQUIRED GLOBAL)
delta_uses(yaml-cpp ${yaml-cpp_VERSION})
delta_uses(nlohmann-json ${nlohmann_json_VERSION})
# The target gained its namespace in yaml-cpp 0.8.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

delta_library(delta_config
  PUBLIC delta_base
  PRIVATE nlohmann_json::nlohmann_json yaml-cpp::yaml-cpp)
