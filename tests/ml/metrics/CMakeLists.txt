delta_test(ml_metrics_test SOURCES scores_test.cpp LIBRARIES delta_workflows)
