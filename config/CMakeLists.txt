find_package(nlohmann_json REQUIRED GLOBAL)
find_package(yaml-cpp REQUIRED GLOBAL)
# The target gained its namespace in yaml-cpp 0.8.
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

delta_library(delta_config
  SOURCES component.cpp config.cpp json.cpp layering.cpp schema.cpp text_file.cpp types.cpp value.cpp yaml.cpp
  PUBLIC delta_base
  PRIVATE nlohmann_json::nlohmann_json yaml-cpp::yaml-cpp)
