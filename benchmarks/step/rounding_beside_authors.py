"""Sets the error of Ballast's fp16 gradient on Fashion beside that of the authors' fp16, at each level.

Each side is compared with its own float32, on the images and the noise that `ballast equivalence` takes.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import peer_networks
import torch

FASHION = Path(__file__).parents[2] / "experiments/fashion"
SAMPLES, NO_CLASS = 16, 10
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def first_noise() -> torch.Tensor:
    """Draw 0 of seed 0, as docs/method.md defines it."""
    zero = np.zeros((SAMPLES, 28 * 28 // 4), np.uint64)
    w: list[Any] = [
        zero + np.arange(zero.shape[1], dtype=np.uint64),
        zero,
        zero + np.arange(SAMPLES, dtype=np.uint64)[:, None],
        zero,
    ]
    for turn in range(10):
        p, q = w[0] * 0xD2511F53, w[2] * 0xCD9E8D57
        keys = turn * 0x9E3779B9 % 2**32, turn * 0xBB67AE85 % 2**32
        w = [q >> 32 ^ w[1] ^ keys[0], q % 2**32, p >> 32 ^ w[3] ^ keys[1], p % 2**32]
    u = [((word >> 9) + 0.5) / 2**23 for word in w]
    z = [np.sqrt(-2 * np.log(u[i])) * wave(2 * np.pi * u[i + 1]) for i in (0, 2) for wave in (np.cos, np.sin)]
    return torch.tensor(np.stack(z, -1), dtype=torch.float32, device=DEVICE).view(SAMPLES, 1, 28, 28)


def authors_networks(fp16: bool) -> list[torch.nn.Module]:
    networks = peer_networks.fashion()
    for network, file in zip(networks, ["denoiser.pt", "classifier_clean.pt"], strict=True):
        network.load_state_dict(torch.load(FASHION / file))
        network.to(DEVICE).eval()
        if fp16:
            network.convert_to_fp16()
            network.dtype = torch.float16
    return networks


def gradient(networks: list[torch.nn.Module], timestep: int) -> torch.Tensor:
    denoiser, classifier = networks
    with np.load(FASHION / "reference.npz") as reference:
        images, labels = (
            torch.tensor(reference[name][:SAMPLES], device=DEVICE) for name in ("arr_0", "arr_1")
        )
    alpha_bar = float(np.cumprod(1 - np.linspace(1e-4, 0.02, 1000))[timestep])
    signal, noise = alpha_bar**0.5, (1 - alpha_bar) ** 0.5
    x = (signal * (images.view(-1, 1, 28, 28) / 127.5 - 1) + noise * first_noise()).requires_grad_()
    times = torch.full([SAMPLES], timestep, device=DEVICE)
    clean = (x - noise * denoiser(x, times, torch.full_like(times, NO_CLASS))[:, :1]) / signal
    log_p = classifier(clean, 0 * times).log_softmax(1).gather(1, labels.long()[:, None])
    return torch.autograd.grad(log_p.sum(), x)[0].flatten(1).double()


def ballast_levels(program: str, steps: int) -> list[dict[str, Any]]:
    words = ["fashion", "--only=raw", "samples=2", "batch=2", f"steps={steps}", "precision=float32"]
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "equivalence", *words, "--precision=fp16", "--ranks=1", "--json", "--out", folder]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)  # Two samples decide nothing.
    return list(json.loads(done.stdout)["step_errors"]["raw/precision=fp16"]["levels"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--ballast", default="build/bin/ballast")
    args = parser.parse_args()

    torch.backends.cudnn.allow_tf32 = False
    wide, narrow = authors_networks(fp16=False), authors_networks(fp16=True)
    print(f"{'timestep':>8}{'Ballast':>10}{'authors':>10}")
    for level in ballast_levels(args.ballast, args.steps):
        exact, rounded = (gradient(networks, level["timestep"]) for networks in (wide, narrow))
        error = ((rounded - exact).norm(dim=1) / exact.norm(dim=1)).median()
        print(f"{level['timestep']:8}{level['gradient']['median']:10.4f}{error:10.4f}", flush=True)


if __name__ == "__main__":
    main()
