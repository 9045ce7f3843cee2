# The paper's prior for style transfer. Give WikiArt's paintings as data=DIR.
# The paper states the schedule, the fixed variance, the rate, the batch and the steps. The rest is ADM's.
denoiser:
  preset: adm256_uncond
  learned_variance: false
  schedule: linear
mirror: true

steps: 1200000
batch: 8
learning_rate: 1e-4
ema: 0.9999
