delta_library(delta_nasa PUBLIC delta_formats)
