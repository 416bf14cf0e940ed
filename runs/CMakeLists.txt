find_package(CURL REQUIRED)
delta_uses(libcurl ${CURL_VERSION_STRING})

delta_library(delta_runs PUBLIC delta_cluster PRIVATE delta_data CURL::libcurl protobuf::libprotobuf)
