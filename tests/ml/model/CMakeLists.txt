delta_test(model_test SOURCES model_test.cpp LIBRARIES delta_ml_model)
