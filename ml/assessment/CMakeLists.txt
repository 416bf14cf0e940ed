delta_library(delta_ml_assessment SOURCES assessment.cpp estimates.cpp report.cpp PUBLIC delta_config delta_imagery)
