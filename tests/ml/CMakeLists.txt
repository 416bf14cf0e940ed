add_subdirectory(model)
add_subdirectory(networks)
add_subdirectory(options)
add_subdirectory(training)
