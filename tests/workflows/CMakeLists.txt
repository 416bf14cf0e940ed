delta_test(ml_demo_test SOURCES demo_test.cpp LIBRARIES delta_workflows)
delta_test(predict_test SOURCES predict_test.cpp LIBRARIES delta_workflows GDAL::GDAL)
delta_test(cancel_test SOURCES cancel_test.cpp LIBRARIES delta_workflows)
delta_test(look_alikes_test SOURCES look_alikes_test.cpp LIBRARIES delta_workflows)
