delta_test(base_test
  SOURCES atomic_file_test.cpp base_test.cpp machine_test.cpp monitor_test.cpp progress_test.cpp
    url_secrets_test.cpp
  LIBRARIES delta_base)
