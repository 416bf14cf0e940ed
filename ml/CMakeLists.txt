delta_library(delta_ml PUBLIC delta_config delta_engine delta_imagery PRIVATE delta_conformance delta_data)
delta_vectorise(data/augmentation.cpp data/preprocessing.cpp novelty/mixture.cpp prediction/class_choice.cpp)
