# The paper's ablation on Fashion-MNIST, small enough for two CPU cores. README.md describes the networks.
denoiser:
  preset: fashion
  label: 10  # "no class": the class comes from the guide alone
guide: fashion
reference: fashion
extractor: fashion

samples: 128
steps: 50
seed: 0

# FID alone would tune the guidance away, since this denoiser is at its best unguided.
tune: {samples: 768, at_least: {accuracy: 0.65}}

methods:
  unguided:          {guidance: none}
  noised:            {guidance: noised, scale: 2}
  raw:               {scale: 1}
  raw_suppressed:    {suppression: 1, scale: 2}
  first:             {filter: first, scale: 2}
  first_suppressed:  {filter: first, suppression: 1, scale: 2}
  second:            {filter: second, scale: 400}
  second_suppressed: {filter: second, suppression: 1, scale: 800, tuned: edge}
  filter:            {filter: both, scale: 400}
  filter_suppressed: {filter: both, suppression: 1, scale: 800, tuned: edge}
