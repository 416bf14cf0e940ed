delta_library(delta_ml_options
  SOURCES
    checkpoint_options.cpp data_options.cpp debug_options.cpp device_choice.cpp devices.cpp
    file_options.cpp image_options.cpp job_options.cpp
    label_options.cpp nasa_options.cpp options.cpp output_options.cpp preprocessing_options.cpp tracking_options.cpp
    rank_devices.cpp training_options.cpp
  PUBLIC delta_config delta_conformance delta_engine delta_ml_cluster delta_ml_data delta_ml_debugging)
