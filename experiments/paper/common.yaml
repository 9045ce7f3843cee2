# What the paper's tables share. On its own it is the paper's best row on ADM-256.
denoiser: adm256
guide: classifier256
reference: imagenet256
extractor: inception
protocol: adm
labels: random
samples: 50000
steps: 250
seed: 0

# The paper gives no scale and no k, so a row's scale only centres its search.
tuned: first

methods:
  ours: {filter: both, suppression: 1, scale: 200}
