"""The published networks, built by their authors' code, which must be on PYTHONPATH.

That is `guided_diffusion`, and for DiT its repository's `models`, `timm` and `diffusers`.
"""

import itertools
import math
from typing import Any

import torch
import torch.nn.functional as F
from guided_diffusion import nn as adm_nn
from guided_diffusion import script_util, unet

ADM: dict[int, dict[str, Any]] = {
    64: dict(num_channels=192, num_res_blocks=3, num_head_channels=64, use_new_attention_order=True),
    128: dict(num_channels=256, num_res_blocks=2, num_heads=4),
    256: dict(num_channels=256, num_res_blocks=2, num_head_channels=64),
    512: dict(num_channels=256, num_res_blocks=2, num_head_channels=64),
}
BLOCKS = dict(use_scale_shift_norm=True, resblock_updown=True)


def imagenet(size: int, fp16: bool) -> list[torch.nn.Module]:
    flags = dict(
        image_size=size, attention_resolutions="32,16,8", class_cond=True, learn_sigma=True, use_fp16=fp16
    )
    denoiser, _ = script_util.create_model_and_diffusion(
        **script_util.model_and_diffusion_defaults() | flags | BLOCKS | ADM[size]
    )
    return [denoiser, classifier(size, fp16)]


def classifier(size: int, fp16: bool) -> torch.nn.Module:
    changes = dict(image_size=size, classifier_depth=4 if size == 64 else 2, classifier_use_fp16=fp16)
    return script_util.create_classifier(**script_util.classifier_defaults() | changes)


def dit(fp16: bool) -> list[torch.nn.Module]:
    from diffusers import AutoencoderKL
    from models import DiT_XL_2

    vae = AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[128, 256, 512, 512],
        layers_per_block=2,
    )
    return [DiT_XL_2(input_size=32), classifier(256, fp16), vae]


def fashion() -> list[torch.nn.Module]:
    return [
        unet.UNetModel(
            28, 1, 32, 2, 1, (4,), channel_mult=(1, 2, 2), num_classes=11, num_head_channels=32, **BLOCKS
        ),
        unet.EncoderUNetModel(
            28, 1, 32, 10, 1, (4,), channel_mult=(1, 1, 2), num_head_channels=32, pool="attention", **BLOCKS
        ),
    ]


class OwnDenoiser(torch.nn.Module):
    """A user's own denoiser: diffusers' UNet at the size of DDPM's for CIFAR-10."""

    def __init__(self) -> None:
        from diffusers import UNet2DModel

        super().__init__()
        self.net = UNet2DModel(
            down_block_types=["DownBlock2D", "AttnDownBlock2D", "DownBlock2D", "DownBlock2D"],
            up_block_types=["UpBlock2D", "UpBlock2D", "AttnUpBlock2D", "UpBlock2D"],
            block_out_channels=[128, 256, 256, 256],
            attention_head_dim=None,
        )

    def forward(self, x: torch.Tensor, timesteps: torch.Tensor, _labels: torch.Tensor) -> torch.Tensor:
        return self.net(x, timesteps).sample


class ResNet(torch.nn.Module):
    """A user's own classifier."""

    def __init__(self, channels: int) -> None:
        import timm

        super().__init__()
        self.net = timm.create_model("resnet18", in_chans=channels, num_classes=10)

    def forward(self, images: torch.Tensor, _timesteps: torch.Tensor) -> torch.Tensor:
        return self.net(images)


class StyleLoss(torch.nn.Module):
    """AdaIN's losses through VGG-19 up to relu5_1, against targets of zero."""

    def __init__(self) -> None:
        super().__init__()
        widths = [[3, 64, 64], [64, 128, 128], [128, *[256] * 4], [256, *[512] * 4], [512, 512]]
        self.stages = torch.nn.ModuleList(
            torch.nn.ModuleList(
                torch.nn.Conv2d(a, b, 3, padding=1, padding_mode="reflect")
                for a, b in itertools.pairwise(stage)
            )
            for stage in widths
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        loss = x.new_zeros((), dtype=torch.float32)
        for level, (first, *rest) in enumerate(self.stages):
            x = first(F.max_pool2d(x, 2, ceil_mode=True) if level else x).relu()
            if level >= 3:
                loss = loss + x.float().square().mean()
            if level <= 3:
                variance, mean = torch.var_mean(x.float(), (2, 3))
                loss = loss + mean.square().mean() + (variance + 1e-5).sqrt().square().mean()
            for convolution in rest:
                x = convolution(x).relu()
        return loss


def build(model: str, fp16: bool) -> list[torch.nn.Module]:
    """The denoiser, the classifier, and any decoder."""
    if model == "fashion":
        return fashion()
    if model == "script":
        return [OwnDenoiser(), ResNet(3)]
    return dit(fp16) if model == "dit256" else imagenet(int(model[3:]), fp16)


def to_half(net: Any) -> None:
    net.half()
    if hasattr(net, "time_embed"):
        net.dtype = torch.float16
    embedding = net.t_embedder.mlp if hasattr(net, "t_embedder") else getattr(net, "time_embed", None)
    if embedding:
        embedding.register_forward_pre_hook(lambda _, args: (args[0].half(),))


def tune_classes() -> None:
    """What an expert does before compiling: fused attention, no recomputation, no float32 round trips."""

    def attention(self: Any, x: torch.Tensor) -> torch.Tensor:
        b, c, h, w = x.shape
        tokens = F.group_norm(x, 32, self.norm.weight, self.norm.bias).flatten(2).transpose(1, 2)
        qkv = F.linear(tokens, self.qkv.weight[..., 0], self.qkv.bias)
        if isinstance(self.attention, unet.QKVAttentionLegacy):
            q, k, v = qkv.view(b, h * w, self.num_heads, 3, -1).permute(3, 0, 2, 1, 4)
        else:
            q, k, v = qkv.view(b, h * w, 3, self.num_heads, -1).permute(2, 0, 3, 1, 4)
        out = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(b, h * w, c)
        return x + F.linear(out, self.proj_out.weight[..., 0], self.proj_out.bias).view(b, h, w, c).permute(
            0, 3, 1, 2
        )

    def embedding(t: torch.Tensor, width: int) -> torch.Tensor:
        rates = torch.exp(torch.arange(width // 2, device=t.device) * (-math.log(10000) / (width // 2)))
        angles = t[:, None].float() * rates
        return torch.cat([angles.cos(), angles.sin()], -1)

    unet.AttentionBlock.forward = attention
    unet.timestep_embedding = embedding
    adm_nn.GroupNorm32.forward = torch.nn.GroupNorm.forward


def rewrite_group_norm() -> None:
    """A form that the compiler keeps channels-last."""

    def norm(self: Any, x: torch.Tensor) -> torch.Tensor:
        wide, axes, size = x.float(), tuple(range(2, x.dim())), x.shape[1] // self.num_groups
        mean, square = (
            m.mean(axes).unflatten(1, (-1, size)).mean(2).repeat_interleave(size, 1)
            for m in (wide, wide * wide)
        )
        scale = self.weight * (square - mean * mean + self.eps).rsqrt()
        spread = (..., *[None] * len(axes))
        return (wide * scale[spread] + (self.bias - mean * scale)[spread]).to(x.dtype)

    adm_nn.GroupNorm32.forward = norm
