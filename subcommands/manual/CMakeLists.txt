delta_library(delta_manual SOURCES completions.cpp layers.cpp pages.cpp PUBLIC delta_commands)

add_executable(write_manual write_manual.cpp)
target_link_libraries(write_manual PRIVATE delta_manual)
set_target_properties(write_manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
delta_warnings(write_manual)

set(folder ${PROJECT_BINARY_DIR}/manual)
add_custom_command(OUTPUT ${folder}/delta.1.gz ${folder}/delta.bash ${folder}/_delta ${folder}/delta.fish
  COMMAND write_manual ${folder}
  COMMAND gzip --force --no-name --best ${folder}/delta.1
  DEPENDS write_manual)
add_custom_target(manual ALL DEPENDS ${folder}/delta.1.gz)
