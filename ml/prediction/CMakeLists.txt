delta_library(delta_ml_prediction
  SOURCES area_table.cpp batch_outcome.cpp class_choice.cpp classify.cpp encodings.cpp foreign_model.cpp map_scores.cpp mapping.cpp
          model_config.cpp outputs.cpp partners.cpp patchwork.cpp predictor.cpp provenance.cpp rank_mapping.cpp
          scene_outputs.cpp scoring.cpp shard_files.cpp shared_scene.cpp tile_input.cpp tiling.cpp views.cpp
          batch_log.cpp record_log.cpp tile_log.cpp wanted_outputs.cpp
  PUBLIC delta_engine delta_ml_data delta_ml_metrics delta_ml_model delta_ml_options delta_ml_runs)
delta_vectorise(class_choice.cpp)
