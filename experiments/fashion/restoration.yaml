# Inpainting and super-resolution of the reference's first images.
extends: fashion
samples: 100
steps: 25
tuned: false

x-tasks:
  - &inpainting {guide: {preset: inpainting, hole: 0.5}}
  - &super_resolution {guide: {preset: super_resolution, factor: 4}}

methods:
  inpainting_unguided:       {<<: *inpainting, guidance: none, tuned: fixed}
  inpainting_dps:            {<<: *inpainting, method: dps, scale: 2}
  inpainting_filter:         {<<: *inpainting, filter: both, scale: 4000}
  super_resolution_unguided: {<<: *super_resolution, guidance: none, tuned: fixed}
  super_resolution_dps:      {<<: *super_resolution, method: dps, scale: 6}
  super_resolution_filter:   {<<: *super_resolution, filter: both, scale: 4000}
