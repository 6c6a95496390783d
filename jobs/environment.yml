# What building and testing parnmf needs, from conda-forge. See docs/install.md.
name: parnmf
channels: [conda-forge, nodefaults]
dependencies:
  - c-compiler
  - cmake
  - ninja
  - pkg-config
  - openmpi
  - hdf5
  - openblas
  - scalapack
  - graphblas
  - icu
  - jansson
  - libarchive
  - libdeflate
  - liblzf
  - libutf8proc
  - zlib
  - zstd
  # For the tests and the benchmarks only.
  - anndata
  - matplotlib-base
  - pytest
  - pytest-xdist
  - scikit-learn
