# What the project's CI samples and compares with results/baseline.json. Few steps need larger scales to keep
# accuracy well above chance. docs/gate.md has the margins.
extends: fashion
samples: 200
batch: 20
methods:
  noised: {guidance: noised, scale: 4, steps: 10}
  filter: {filter: both, scale: 800, steps: 20}
