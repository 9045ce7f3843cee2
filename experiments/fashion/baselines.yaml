# Every baseline on the Fashion networks. The baselines have their authors' scales for ImageNet, and the
# other rows those that were tuned for 50 steps.
extends: fashion
samples: 500
steps: 25
tuned: false

methods:
  unguided:      {guidance: none, tuned: fixed}
  noised:        {guidance: noised, scale: 2}
  raw:           {scale: 1}
  filter:        {filter: both, scale: 400}
  rescale:       {filter: second, rescale: true, scale: 400}
  ed_dpm:        {method: ed_dpm}
  freedom:       {method: freedom}
  plug_and_play: {method: plug_and_play}
  universal:     {method: universal, passes: 2}
  dps:           {method: dps}
  tfg:           {method: tfg}
