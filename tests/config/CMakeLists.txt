delta_test(config_test SOURCES config_test.cpp LIBRARIES delta_config)
