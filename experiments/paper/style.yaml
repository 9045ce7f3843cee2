# Style transfer as in the paper's section 5.2. On its own it is that of the paper's method.
denoiser: {preset: adm256_uncond, learned_variance: false, weights: $wikiart}
guide: {preset: style, content: $content, style: $style}
steps: 250
seed: 0

# None of these was released.
inputs:
  wikiart:
  content:  # a folder; the paper had 28 images
  style:    # and 62 of these
needs: >-
  The WikiArt prior and the paper's images were never released. Make the prior with
  'ballast train train/wikiart256 data=WIKIART', and pass inputs.wikiart=runs/wikiart256/weights.pt
  inputs.content=FOLDER inputs.style=FOLDER

# The paper gives no scale and no k, so a row's scale only centres its search.
tuned: first
tune: {samples: 256}

methods:
  ours: {filter: both, suppression: 1, scale: 2000}
