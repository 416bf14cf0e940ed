delta_test(base_test SOURCES base_test.cpp monitor_test.cpp LIBRARIES delta_base)
