delta_library(delta_ml_report
  SOURCES chart.cpp color_composite.cpp curves.cpp html.cpp report.cpp report_writer.cpp run_wording.cpp samples.cpp
          score_tables.cpp summary.cpp
  PUBLIC delta_engine delta_ml_data delta_ml_runs
  PRIVATE delta_data delta_ml_options delta_ml_prediction)
