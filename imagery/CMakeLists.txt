find_package(GDAL 3.6 CONFIG REQUIRED GLOBAL)

delta_library(delta_imagery
  SOURCES
    archives.cpp
    band_statistics.cpp
    block_writer.cpp
    classes.cpp
    files.cpp
    gdal_dataset.cpp
    grid_mapping.cpp
    labels.cpp
    lettering.cpp
    map_writer.cpp
    npy.cpp
    pairing.cpp
    picture.cpp
    preprocessing.cpp
    raster.cpp
    raster_cache.cpp
    raster_info.cpp
    regions.cpp
    scene.cpp
    scene_search.cpp
    spill_file.cpp
  PUBLIC delta_base
  PRIVATE GDAL::GDAL)
