# It has only what a user has: the public header, the shared library, and GDAL to check the results with.
delta_test(library_test SOURCES library_test.cpp LIBRARIES delta_shared GDAL::GDAL)

# A program that is not sanitized cannot load a library that is.
if(NOT DELTA_SANITIZE)
  add_test(NAME install_test
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})
  # There may be no make.
  set_tests_properties(install_test PROPERTIES ENVIRONMENT "CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endif()
