# The bundled Fashion-MNIST guide that sees only clean images.
guide: fashion
data: /usr/share/datasets/fashion-mnist  # Debian's and Ubuntu's dataset-fashion-mnist
mirror: true

steps: 3000
batch: 256
learning_rate: 2e-3
warmup: 300
decay: cosine
weight_decay: 0.01
clip: 1
ema: 0.995
