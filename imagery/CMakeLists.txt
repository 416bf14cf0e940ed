find_package(GDAL 3.6 CONFIG REQUIRED GLOBAL)

delta_library(delta_imagery
  SOURCES
    archives.cpp
    area.cpp
    band_statistics.cpp
    block_writer.cpp
    burner.cpp
    classes.cpp
    feature_set.cpp
    files.cpp
    gdal_dataset.cpp
    grid_mapping.cpp
    labels.cpp
    lettering.cpp
    map_writer.cpp
    npy.cpp
    outlines.cpp
    pairing.cpp
    picture.cpp
    preprocessing.cpp
    raster.cpp
    raster_cache.cpp
    raster_info.cpp
    regions.cpp
    reprojection.cpp
    scene.cpp
    scene_search.cpp
    shape_index.cpp
    shapes.cpp
    spill_file.cpp
    vector_file.cpp
  PUBLIC delta_base
  PRIVATE GDAL::GDAL)
