# All that building delta takes, without root. docs/installing.md has the commands.
name: delta
channels: [conda-forge]
dependencies:
  - cxx-compiler
  - c-compiler
  - cmake >=3.25
  - ninja
  - pkg-config
  - cairo
  - pango
  - glib
  - expat  # pkg-config needs it for fontconfig
  - font-ttf-dejavu-sans-mono
  - cli11
  - eigen
  - fmt
  - hdf5
  - libnetcdf
  - libcurl
  - libgdal-core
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
