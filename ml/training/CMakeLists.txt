delta_library(delta_ml_training
  SOURCES
    pacer.cpp plan.cpp plan_summary.cpp preparation.cpp run_folder.cpp run_record.cpp train.cpp
    training_loop.cpp training_step.cpp
  PUBLIC delta_engine delta_ml_data delta_ml_losses delta_ml_metrics delta_ml_model delta_ml_optimizers delta_ml_options
  PRIVATE delta_ml_networks delta_ml_prediction)
