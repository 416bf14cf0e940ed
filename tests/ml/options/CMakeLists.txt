delta_test(options_test SOURCES device_choice_test.cpp options_test.cpp tasks_test.cpp LIBRARIES delta_workflows)
