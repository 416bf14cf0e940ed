find_package(Eigen3 REQUIRED NO_MODULE)
delta_library(delta_workflows PUBLIC delta_runs PRIVATE Eigen3::Eigen)
