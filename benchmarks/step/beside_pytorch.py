"""Times one guided step in `ballast bench` and in PyTorch, in one run.

stock: the authors' modules as published, with their fp16 switch. tuned: frozen weights, fused attention, half
precision throughout on a GPU. compiled: tuned, channels-last, under torch.compile. expert: compiled, with
group norm rewritten for the compiler. PyTorch's time leaves out the filter, the noise and the update, which
Ballast's includes. Weights are random, and none is zero.
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable

import peer_networks
import torch

MODES = ("stock", "tuned", "compiled", "expert")
COMPILED = MODES[2:]
GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"


def build(model: str, mode: str) -> list[torch.nn.Module]:
    with torch.device(DEVICE):
        nets = peer_networks.build(model, GPU)
    for net in nets:
        net.eval().requires_grad_(mode == "stock")
        for weight in net.parameters():
            if not weight.any():
                torch.nn.init.normal_(weight, std=0.01)
        if hasattr(net, "convert_to_fp16") and net.dtype == torch.float16:
            net.convert_to_fp16()
        if mode in COMPILED:
            net.to(memory_format=torch.channels_last)
        if mode != "stock" and GPU:
            peer_networks.to_half(net)
    if mode != "stock":
        peer_networks.tune_classes()
    if mode == "expert":
        peer_networks.rewrite_group_norm()
    return nets


def make_step(model: str, mode: str, batch: int) -> Callable[[], torch.Tensor]:
    denoiser, classifier, *vae = build(model, mode)
    channels, size = {"fashion": (1, 28), "dit256": (4, 32)}.get(model) or (3, int(model[3:]))
    x = torch.randn(batch, channels, size, size, device=DEVICE)
    if mode in COMPILED:
        x = x.contiguous(memory_format=torch.channels_last)
    t, y = torch.full((batch,), 500, device=DEVICE), torch.arange(batch, device=DEVICE) % 10
    dtype = torch.float16 if GPU and mode != "stock" else torch.float32

    def log_probability(x: torch.Tensor) -> torch.Tensor:
        clean = (3.5 * x - 3.4 * denoiser(x.to(dtype), t, y)[:, :channels].float()).to(dtype)
        if vae:
            clean = vae[0].decode(clean / 0.18215).sample
        return classifier(clean, 0 * t).float().log_softmax(-1).gather(1, y[:, None]).sum()

    forward = torch.compile(log_probability) if mode in COMPILED else log_probability

    def step() -> torch.Tensor:
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(forward(leaf), leaf)[0]

    return step


def time_peer(model: str, mode: str, batch: int) -> tuple[float, float]:
    """Milliseconds per sample and step, and peak GiB."""
    step, seconds = make_step(model, mode, batch), []
    for repeat in range(18):
        if repeat == 3 and GPU:
            torch.cuda.reset_peak_memory_stats()
        start = time.perf_counter()
        step().sum().item()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(
        seconds[3:]
    ) / batch, torch.cuda.max_memory_allocated() / 2**30 if GPU else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["fashion", "adm64", "adm128", "adm256", "dit256"])
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--steps", default="10", help="in each of Ballast's timed trajectories")
    parser.add_argument("--modes", nargs="+", choices=MODES, default=["stock", "tuned", "expert"])
    parser.add_argument("--ballast", default="build/bin/ballast")
    args = parser.parse_args()

    command = [args.ballast, "bench", args.model, "--batch", str(args.batch), "--steps", args.steps, "--json"]
    own = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print(f"{args.model}, batch {args.batch}, {own['device']}, {own['threads']} threads")
    print(f"{'':10}{'ms':>10}{'GiB':>8}{'ratio':>8}")
    print(f"{'Ballast':10}{own['ms_per_sample_step']:10.4g}{own.get('peak_gib', 0):8.1f}", flush=True)
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    # In this order, since each mode patches the classes further.
    for mode in sorted(args.modes, key=MODES.index):
        milliseconds, memory = time_peer(args.model, mode, args.batch)
        print(
            f"{mode:10}{milliseconds:10.4g}{memory:8.1f}{milliseconds / own['ms_per_sample_step']:8.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
