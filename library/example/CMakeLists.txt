# cmake -S . -B build && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(classify_scene LANGUAGES CXX)

find_package(delta 0.1 REQUIRED)

add_executable(classify_scene classify_scene.cpp)
target_link_libraries(classify_scene PRIVATE delta::delta)
