delta_library(delta_ml_debugging SOURCES debugger.cpp prompt.cpp replay.cpp PUBLIC delta_engine)
