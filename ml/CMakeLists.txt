add_subdirectory(data)
add_subdirectory(metrics)
add_subdirectory(options)
