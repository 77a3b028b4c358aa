# What scpipe links against, and what its tests compare it with. `make setup` installs it in .deps/.
name: scpipe
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake >=3.26,<5
  - ninja
  - ccache
  - openmpi =5.0
  - hdf5 >=1.14,<3 nompi*
  - libparquet =25
  - yaml-cpp =0.8
  - spdlog >=1.15,<2
  - fmt >=11,<13
  - doctest >=2.4.9,<3
  - cli11 >=2.1,<3
  - nlohmann_json =3
  - libboost-headers >=1.74,<2
  - libdeflate >=1.22,<2
  - blosc =1
  - libarchive 3.* lgpl*
  - libiconv =1
  - zlib =1
  - pcre2 =10
  - openblas 0.3.* pthreads*
  - liblapacke =3
  - python =3.12
  - pip
  - scanpy =1.12
  - anndata =0.13
  - scikit-misc =0.5
  - pyarrow =25
  - pyyaml =6
  - pytest =9
  - pytest-xdist =3
  - python-igraph =1
  - scikit-image =0.26
  - jsonschema =4
