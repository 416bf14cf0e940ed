# rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: delta-geo
  version: 0.1.0

source:
  path: ../..

build:
  script:
    - >-
      cmake -S . -B build-conda -G Ninja $CMAKE_ARGS -DCMAKE_INSTALL_PREFIX=$PREFIX -DDELTA_BUILD_TESTS=OFF
      -DDELTA_CUDA=OFF -DDELTA_MPI=OFF -DDELTA_ZSH_COMPLETIONS=share/zsh/site-functions
    - cmake --build build-conda --parallel $CPU_COUNT
    - cmake --install build-conda --strip

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - cmake >=3.25
    - ninja
    - pkg-config
  host:
    - cairo
    - pango
    - glib
    - expat  # pkg-config needs it for fontconfig
    - cli11
    - eigen
    - fmt
    - hdf5
    - libnetcdf
    - libcurl
    - libgdal-core
    # Only needed to run. Here they make the solver choose a GDAL and an HDF5 that they exist for.
    - libgdal-hdf5
    - libgdal-jp2openjpeg
    - libgdal-netcdf
    - libhwy
    - libiconv
    - libonnx
    - libprotobuf
    - libtiff
    - nlohmann_json
    - sqlite >=3.45  # otherwise the solver takes one that GDAL cannot load
    - libutf8proc
    - xxhash
    - yaml-cpp
    - zlib
  run:
    - font-ttf-dejavu-sans-mono
    - libgdal-hdf5
    - libgdal-jp2openjpeg
    - libgdal-netcdf
    - sqlite >=3.45

tests:
  - script:
      - delta demo

about:
  summary: Segmentation networks for satellite and aerial imagery
