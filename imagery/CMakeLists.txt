find_package(GDAL 3.6 CONFIG REQUIRED GLOBAL)
find_package(TIFF 4.5 REQUIRED GLOBAL)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C GLOBAL)
delta_uses(HDF5 ${HDF5_VERSION})
# GDAL reads netCDF, but has no setting for the size of its cache.
find_library(NETCDF_LIBRARY netcdf REQUIRED)
find_path(NETCDF_INCLUDE_DIR netcdf.h REQUIRED)
delta_uses(libtiff ${TIFF_VERSION_STRING})

delta_library(delta_imagery
  SOURCES
    archives.cpp
    area.cpp
    band_choice.cpp
    band_file_names.cpp
    band_files.cpp
    band_identity.cpp
    band_matching.cpp
    band_gaps.cpp
    band_statistics.cpp
    blank_regions.cpp
    block_writer.cpp
    border_simplification.cpp
    burner.cpp
    class_field_search.cpp
    class_grid.cpp
    class_map.cpp
    class_overviews.cpp
    class_tiles.cpp
    classes.cpp
    cog_assembly.cpp
    data_names.cpp
    common_ground.cpp
    companions.cpp
    composites/composite.cpp
    composites/derived.cpp
    composites/ground.cpp
    composites/mosaicked.cpp
    composites/regridded.cpp
    composites/stacked.cpp
    composites/tile_masks.cpp
    feature_classes.cpp
    feature_set.cpp
    field_values.cpp
    files.cpp
    files_behind.cpp
    input_changes.cpp
    fill_values.cpp
    gdal_dataset.cpp
    credential_issuers.cpp
    gdal_reading.cpp
    gdal_store.cpp
    georeference.cpp
    grid_mapping.cpp
    grid_transformer.cpp
    ground_areas.cpp
    ignore_codes.cpp
    image_reading.cpp
    joined_scenes.cpp
    jpeg_traces.cpp
    label_cleaning.cpp
    label_noise.cpp
    label_files.cpp
    labels.cpp
    legend.cpp
    lettering.cpp
    locations.cpp
    longitudes.cpp
    map_writer.cpp
    mask_band.cpp
    name_folding.cpp
    npy.cpp
    ogr_fields.cpp
    orientation_tag.cpp
    outlines.cpp
    pairing.cpp
    palette.cpp
    parallel_reading.cpp
    patch_outlines.cpp
    picture.cpp
    pixel_size.cpp
    placed_labels.cpp
    point_tables.cpp
    polygon_formats.cpp
    polygon_writer.cpp
    preprocessing.cpp
    products/landsat.cpp
    products/products.cpp
    products/readers.cpp
    products/sentinel1.cpp
    products/sentinel2.cpp
    products/sentinel2_offset.cpp
    products/stac.cpp
    products/stac_assets.cpp
    products/stac_values.cpp
    products/worldview.cpp
    quicklook.cpp
    raster.cpp
    raster_cache.cpp
    raster_info.cpp
    raster_limits.cpp
    raster_label_sets.cpp
    reference_points.cpp
    regions.cpp
    reprojection.cpp
    scene.cpp
    scene_search.cpp
    seal.cpp
    sidecar_search.cpp
    shape_index.cpp
    shapes.cpp
    sieve.cpp
    spectrum.cpp
    spill_file.cpp
    stamp.cpp
    tiff_decoder.cpp
    tile_store.cpp
    value_samples.cpp
    vector_file.cpp
    vector_label_sets.cpp
    vrt_layout.cpp
    vrt_sources.cpp
  PUBLIC delta_base
  PRIVATE GDAL::GDAL HDF5::HDF5 TIFF::TIFF ${NETCDF_LIBRARY})
target_include_directories(delta_imagery SYSTEM PRIVATE ${NETCDF_INCLUDE_DIR})
delta_vectorise(band_statistics.cpp blank_regions.cpp class_overviews.cpp gdal_reading.cpp ground_areas.cpp preprocessing.cpp scene.cpp)
