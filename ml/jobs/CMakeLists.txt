delta_library(delta_ml_jobs
  SOURCES job_environment.cpp managed_job.cpp serving_exports.cpp tuning_metric.cpp
  PUBLIC delta_ml_training)
