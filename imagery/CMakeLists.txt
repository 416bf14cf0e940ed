find_package(GDAL 3.6 CONFIG REQUIRED GLOBAL)
find_package(TIFF 4.5 REQUIRED GLOBAL)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C GLOBAL)
delta_uses(HDF5 ${HDF5_VERSION})
# GDAL reads netCDF, but has no setting for the size of its cache.
find_library(NETCDF_LIBRARY netcdf REQUIRED)
find_path(NETCDF_INCLUDE_DIR netcdf.h REQUIRED)
delta_uses(libtiff ${TIFF_VERSION_STRING})

delta_library(delta_imagery EXCEPT pango_typesetter.cpp
  PUBLIC delta_base
  PRIVATE GDAL::GDAL HDF5::HDF5 TIFF::TIFF ${NETCDF_LIBRARY})
target_include_directories(delta_imagery SYSTEM PRIVATE ${NETCDF_INCLUDE_DIR})
delta_vectorise(
  scenes/band_statistics.cpp
  scenes/blank_regions.cpp
  maps/class_tiles.cpp
  rasters/gdal_reading.cpp
  grids/ground_areas.cpp
  rasters/preprocessing.cpp
  scenes/scene.cpp)

find_package(PkgConfig REQUIRED)
pkg_check_modules(PANGO REQUIRED pangocairo>=1.44 cairo-pdf>=1.16)
add_library(delta_text MODULE pictures/pango_typesetter.cpp)
target_include_directories(delta_text PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(delta_text SYSTEM PRIVATE ${PANGO_INCLUDE_DIRS})
target_link_libraries(delta_text PRIVATE ${PANGO_LINK_LIBRARIES})
set_target_properties(delta_text PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
delta_warnings(delta_text)
add_dependencies(delta_imagery delta_text)
