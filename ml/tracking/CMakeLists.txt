find_package(CURL REQUIRED)
delta_uses(libcurl ${CURL_VERSION_STRING})

delta_library(delta_ml_tracking
  SOURCES background_job.cpp event_file.cpp mlflow_client.cpp mlflow_mirror.cpp mlflow_server.cpp mlflow_settings.cpp
          parameters.cpp series.cpp stored_parameters.cpp tracking.cpp
  PUBLIC delta_ml_options delta_ml_runs
  PRIVATE CURL::libcurl)
