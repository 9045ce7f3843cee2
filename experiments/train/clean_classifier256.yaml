# The paper's classifier that never saw noise (its row marked ‡). Give ImageNet's training images as data=DIR.
guide: classifier256
crop: random
mirror: true

steps: 150000
batch: 16
learning_rate: 3e-4  # The paper states none. This is the default of ADM's script, which has no decay and no average.
