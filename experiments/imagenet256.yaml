# The paper's ablation on ImageNet: every filter, with and without suppression.
denoiser: adm256
guide: classifier256
reference: imagenet256
extractor: inception
protocol: adm
labels: random

samples: 50000
steps: 250
seed: 0

# The paper gives no scale and no k. The unfiltered rows start from ADM's scale for its noised classifier, and
# the others from a guess.
tuned: false
scale: 1

methods:
  raw:               {}
  raw_suppressed:    {suppression: 1}
  first:             {filter: first}
  first_suppressed:  {filter: first, suppression: 1}
  second:            {filter: second, scale: 100}
  second_suppressed: {filter: second, suppression: 1, scale: 200}
  filter:            {filter: both, scale: 100}
  filter_suppressed: {filter: both, suppression: 1, scale: 200}
