delta_test(config_test
  SOURCES config_test.cpp expression_test.cpp fields_test.cpp includes_test.cpp unroll_test.cpp
  LIBRARIES delta_config)
