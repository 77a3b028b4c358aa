# rattler-build build --recipe packaging/conda --channel conda-forge
# variants.yaml says whether the package has the CUDA back end.
context:
  version: "0.2.0"

package:
  name: scpipe
  version: ${{ version }}

source:
  path: ../..

build:
  string: ${{ "cuda" if cuda_compiler_version != "None" else "cpu" }}_h${{ hash }}_0
  script:
    - >-
      cmake -B conda-build -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX="$PREFIX"
      -DSCPIPE_CONDA_PREFIX="$PREFIX" -DSCPIPE_BUNDLE=OFF -DSCPIPE_TESTS=OFF
      -DSCPIPE_CUDA=${{ "ON" if cuda_compiler_version != "None" else "OFF" }}
    - cmake --build conda-build --parallel "$CPU_COUNT" --target scpipe
    - cmake --install conda-build

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake >=3.26,<5
    - ninja
    - if: cuda_compiler_version != "None"
      then: ${{ compiler("cuda") }}
  host:
    - openmpi 5.0.*
    - hdf5 >=1.14,<3 nompi*
    - libarrow 25.*
    - libparquet 25.*
    - yaml-cpp 0.8.*
    - spdlog >=1.15,<2
    - fmt >=11,<13
    - cli11 >=2.1,<3
    - nlohmann_json 3.*
    - libdeflate >=1.22,<2
    - blosc 1.*
    - libarchive 3.* lgpl*
    - libboost-headers >=1.74,<2
    - libiconv 1.*
    - zlib 1.*
    - pcre2 10.*
    - openblas 0.3.* pthreads*
    - liblapacke 3.*
    - if: cuda_compiler_version != "None"
      then:
        - cuda-version ${{ cuda_compiler_version }}.*
        - cuda-cudart-static
        - libcublas-dev
        - libcusolver-dev
        - libcusparse-dev
        - nccl
  run:
    - libopenblas * pthreads*

tests:
  - script:
      - scpipe --version
      - mpirun --allow-run-as-root --oversubscribe -n 2 scpipe run "$PREFIX/share/scpipe/configs/demo.yaml" --output demo.h5ad
      - test -s demo.h5ad

about:
  summary: Single-cell analysis, from counts to clusters, on GPUs and CPUs
  license: MIT
  license_file: LICENSE
