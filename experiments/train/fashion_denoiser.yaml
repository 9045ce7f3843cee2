# The bundled Fashion-MNIST denoiser. Label 10 means "no class".
denoiser: fashion
data: /usr/share/datasets/fashion-mnist  # Debian's and Ubuntu's dataset-fashion-mnist
label_dropout: 0.3

steps: 18635
batch: 256
learning_rate: 2e-3
warmup: 300
decay: cosine
weight_decay: 0.01
clip: 1
ema: 0.995
