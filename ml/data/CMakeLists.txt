delta_library(delta_ml_data
  SOURCES
    augmentation.cpp batch_description.cpp batch_loader.cpp coverage.cpp dataset.cpp
    feature_split.cpp fingerprints.cpp ground.cpp hold_out.cpp inputs.cpp label_census.cpp labelling.cpp
    overlap.cpp pixel_sizes.cpp preprocessing.cpp quantity.cpp quantity_census.cpp radar.cpp rare_classes.cpp sampler.cpp
    spot_checks.cpp survey.cpp training_images.cpp
  PUBLIC delta_imagery)
delta_vectorise(augmentation.cpp preprocessing.cpp)
