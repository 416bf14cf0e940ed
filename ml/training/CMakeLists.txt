delta_library(delta_ml_training
  SOURCES
    backups.cpp bucket_run.cpp calibration.cpp callbacks.cpp checkpoint.cpp checkpoint_writer.cpp cross_validation.cpp
    divergence.cpp figure_text.cpp followers.cpp last_activation.cpp metric_kinds.cpp metrics.cpp model_copy.cpp
    network_plan.cpp optimizer_plan.cpp pacer.cpp plan.cpp plan_summary.cpp preparation.cpp quantity_recipe.cpp
    recipe.cpp repetition.cpp run_choice.cpp
    resumption.cpp run.cpp run_changes.cpp run_folder.cpp sensor_plan.cpp split_table.cpp starting_point.cpp
    step_memory.cpp survey_sharing.cpp train.cpp training_loop.cpp training_step.cpp validation.cpp
    validation_split.cpp weight_average.cpp
  PUBLIC delta_engine delta_ml_data delta_ml_losses delta_ml_metrics delta_ml_model delta_ml_optimizers delta_ml_options
         delta_ml_report delta_ml_runs delta_ml_tracking
  PRIVATE delta_ml_networks delta_ml_prediction)
