# What `cmake --install` installs, and the Debian packages that CPack makes of it.
include(CMakePackageConfigHelpers)

# Debian and conda-forge both have other programs called delta.
set(package delta-geo)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)

# The folder is lib/ on every system, since that is where the program looks for its modules.
install(TARGETS delta RUNTIME DESTINATION bin)
install(TARGETS delta_shared EXPORT delta LIBRARY DESTINATION lib)
install(TARGETS delta_text LIBRARY DESTINATION lib)
if(TARGET delta_mpi)
  install(TARGETS delta_mpi LIBRARY DESTINATION lib)
endif()
if(DELTA_HAS_CUDA)
  install(TARGETS delta_cuda LIBRARY DESTINATION lib COMPONENT cuda)
endif()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/library/include/ DESTINATION include)
install(EXPORT delta NAMESPACE delta:: FILE deltaConfig.cmake DESTINATION lib/cmake/delta)
write_basic_package_version_file(deltaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/deltaConfigVersion.cmake DESTINATION lib/cmake/delta)

set(manual ${PROJECT_BINARY_DIR}/manual)
install(FILES ${manual}/delta.1.gz DESTINATION share/man/man1)
install(FILES ${manual}/delta.bash DESTINATION share/bash-completion/completions RENAME delta)
install(FILES ${manual}/delta.fish DESTINATION share/fish/vendor_completions.d)
set(DELTA_ZSH_COMPLETIONS share/zsh/vendor-completions CACHE STRING "Where zsh looks, below the prefix")
install(FILES ${manual}/_delta DESTINATION ${DELTA_ZSH_COMPLETIONS})
# In the tree's own layout, so that the pages' links hold.
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION share/doc/${package})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/${package})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/data/networks DESTINATION share/doc/${package}/data)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/library/example DESTINATION share/doc/${package}/library)

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_PACKAGE_NAME ${package})
set(CPACK_PACKAGE_CONTACT "The delta project" CACHE STRING "The maintainer that the packages name")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "segmentation networks for satellite and aerial imagery")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_MAIN_PACKAGE_NAME ${package})
set(CPACK_DEBIAN_MAIN_DESCRIPTION
  "delta trains segmentation networks, and turns scenes of any size into maps.\nIt needs no Python and no GPU.")
set(CPACK_DEBIAN_MAIN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_MAIN_PACKAGE_DEPENDS fonts-dejavu-core)
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "openmpi-bin, qgis, fonts-noto-core, fonts-noto-cjk")
set(CPACK_DEBIAN_MAIN_PACKAGE_CONFLICTS git-delta)

# NVIDIA's libraries are as often installed without dpkg as with it, so they are not depended on.
set(CPACK_DEBIAN_CUDA_PACKAGE_NAME ${package}-cuda)
set(CPACK_DEBIAN_CUDA_DESCRIPTION "The module for NVIDIA GPUs. It needs the driver, cuBLAS and cuDNN 9.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "${package} (= ${PROJECT_VERSION})")

include(CPack)
