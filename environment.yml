# What ./bootstrap installs. For a CUDA flavour it drops the lines marked "cpu", and enables those marked "cuda"
# or with the flavour's name.
name: ballast
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.14.1=cpu_mkl*  # cpu
  - libboost-devel=1.91  # cpu
  - gxx=15  # cpu
  # cuda130: - libtorch=2.10.0=cuda130_mkl*
  # cuda130: - cuda-version=13.0
  # cuda130: - gxx=15
  # cuda129: - libtorch=2.10.0=cuda129_mkl*
  # cuda129: - cuda-version=12.9
  # cuda129: - gxx=14  # The newest that its nvcc takes.
  # cuda129: - cudnn=9.10  # Later ones drop Volta.
  # cuda: - cuda-nvcc
  # cuda: - cuda-cudart-dev
  # cuda: - cuda-nvrtc-dev
  # cuda: - cuda-nvtx-dev
  # cuda: - libcublas-dev
  # cuda: - libcusolver-dev
  # cuda: - libcusparse-dev
  # cuda: - nccl
  - cairo=1.18
  - cli11=2.7
  - cmake=4.4
  - fmt=12.1
  - gmock=1.17
  - gtest=1.17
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
