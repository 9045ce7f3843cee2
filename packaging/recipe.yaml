# rattler-build build --recipe packaging/recipe.yaml
# With BALLAST_FLAVOUR=cuda, and CONDA_OVERRIDE_CUDA=13.0 where there is no GPU, it builds for GPUs.
context:
  flavour: ${{ env.get("BALLAST_FLAVOUR", default="cpu") }}
  libtorch: libtorch ${{ "==2.10.0 cuda130" if flavour == "cuda" else "==2.14.1 cpu" }}_mkl*

package:
  name: ballast
  version: 0.1.0

source:
  path: ..

build:
  string: ${{ flavour }}_${{ hash }}
  script:
    # A compiler takes about 1 GB.
    - export CMAKE_BUILD_PARALLEL_LEVEL=$((CPU_COUNT<16?CPU_COUNT:16))
    - >-
      cmake -S . -B build -G Ninja $CMAKE_ARGS -DBALLAST_TESTS=OFF -DCMAKE_INSTALL_LIBDIR=lib
      -DCMAKE_INSTALL_PREFIX="$PREFIX" -DMPIEXEC_EXECUTABLE="$PREFIX/bin/mpiexec"
      "-DTORCH_CUDA_ARCH_LIST=7.5;8.0;9.0;10.0+PTX;12.0"
    - cmake --build build
    - cmake --install build

requirements:
  build:
    - gcc_linux-64 15.*
    - gxx_linux-64 15.*
    - cmake 4.4.*
    - git
    - ninja
    - if: flavour == "cuda"
      then: cuda-nvcc_linux-64 13.0.*
  host:
    - ${{ libtorch }}
    - if: flavour == "cuda"
      then:
        - cuda-version 13.0.*
        - cuda-cudart-dev
        - cuda-nvrtc-dev
        - cuda-nvtx-dev
        - libcublas-dev
        - libcusolver-dev
        - libcusparse-dev
        - nccl
    - cairo 1.18.*
    - cli11 2.7.*
    - fmt 12.1.*
    - hdf5 2.2.*
    - highfive 3.3.*
    - indicators 2.3.*
    - libcurl 8.*
    - libjpeg-turbo 3.*
    - libpng 1.6.*
    - libzip 1.12.*
    - nlohmann_json 3.12.*
    - openmpi 5.0.*
    - openssl 3.*
    - plplot 5.15.*
    - yaml-cpp 0.8.*
    - zlib 1.3.*
  run:
    - ${{ libtorch }}
    - plplot 5.15.*
    # For find_package(ballast).
    - nlohmann_json 3.12.*
    - zlib 1.3.*

tests:
  - script:
      - ballast run fashion samples=32 steps=5 --only raw,filter --ranks 2 --device cpu --out run
      - ballast report run -o report.html

about:
  summary: Ablation sweeps of guided diffusion sampling, on any number of GPUs
  license: MIT
  license_file: [LICENSE, CREDITS.md]
