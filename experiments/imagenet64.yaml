extends: imagenet256
denoiser: adm64
guide: classifier64
reference: imagenet64
