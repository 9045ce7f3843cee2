# What ./bootstrap installs. For the CUDA flavour it drops the line marked "cpu" and enables those marked "cuda".
name: ballast
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.10.0=cpu_mkl*  # cpu
  # cuda: - libtorch=2.10.0=cuda130_mkl*
  # cuda: - cuda-version=13.0
  # cuda: - cuda-nvcc
  # cuda: - cuda-cudart-dev
  # cuda: - cuda-nvrtc-dev
  # cuda: - cuda-nvtx-dev
  # cuda: - libcublas-dev
  # cuda: - libcudnn-dev
  # cuda: - libcusolver-dev
  # cuda: - libcusparse-dev
  # cuda: - nccl
  - cairo=1.18
  - cli11=2.7
  - cmake=4.4
  - fmt=12.1
  - gmock=1.17
  - gtest=1.17
  - gxx=15
  - hdf5=2.2
  - highfive=3.3
  - indicators=2.3
  - libcurl=8
  - libjpeg-turbo=3
  - libpng=1.6
  - libzip=1.12
  - ninja=1.13
  - nlohmann_json=3.12
  - openmpi=5.0
  - openssl=3
  - plplot=5.15
  - rapidcheck=2023.4.13
  - yaml-cpp=0.8
  - zlib=1.3
