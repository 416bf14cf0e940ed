delta_test(ml_demo_test SOURCES demo_test.cpp LIBRARIES delta_workflows)
