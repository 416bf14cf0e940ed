delta_test(planning_test SOURCES planner_test.cpp LIBRARIES delta_workflows)
