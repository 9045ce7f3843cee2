# Neither the batch nor two or three ranks divide the sample count.
extends: fashion
reference: reference.npz
samples: 7
steps: 3
batch: 2
methods:
  raw: {scale: 1}
  filter: {filter: both, suppression: 1, scale: 400}
