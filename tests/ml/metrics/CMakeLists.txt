delta_test(ml_metrics_test SOURCES intervals_test.cpp scores_test.cpp LIBRARIES delta_workflows)
