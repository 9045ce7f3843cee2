extends: imagenet256
denoiser: adm128
guide: classifier128
reference: imagenet128
scale: 0.5
