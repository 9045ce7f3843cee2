channels:
  - conda-forge
  - nodefaults
dependencies:
  - check-jsonschema
  - clang=22
  - clang-tools=22
  - h5py
  - mypy
  - python=3.13
  - ruff
