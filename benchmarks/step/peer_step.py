"""One guided step in PyTorch. Each function here patches classes, so it needs a process of its own."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import peer_networks
import torch
from cases import Case
from torch.utils.flop_counter import FlopCounterMode

MODES = ("stock", "tuned", "compiled", "expert")
COMPILED = MODES[2:]
GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"


def build(case: Case, mode: str, device: str) -> list[torch.nn.Module]:
    with torch.device(device):
        nets = peer_networks.build(case.model, GPU)
        if case.guide != "classifier":
            nets[1] = (
                peer_networks.StyleLoss() if case.guide == "style" else peer_networks.ResNet(case.shape[0])
            )
    for net in nets:
        net.eval().requires_grad_(mode == "stock")
        for weight in net.parameters():
            if device != "meta" and not weight.any():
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


def make_step(case: Case, mode: str, batch: int, device: str) -> Callable[[], torch.Tensor]:
    denoiser, guide, *vae = build(case, mode, device)
    x = torch.randn(batch, *case.shape, device=device)
    if mode in COMPILED:
        x = x.contiguous(memory_format=torch.channels_last)
    t, y = torch.full((batch,), 500, device=device), torch.arange(batch, device=device) % 10
    dtype = torch.float16 if GPU and mode != "stock" else torch.float32

    def estimate(x: torch.Tensor) -> torch.Tensor:
        return (3.5 * x - 3.4 * denoiser(x.to(dtype), t, y)[:, : x.shape[1]].float()).to(dtype)

    def log_probability(x: torch.Tensor) -> torch.Tensor:
        seen = estimate(x) if case.guidance == "clean" else x.to(dtype)
        if vae:
            seen = vae[0].decode(seen / 0.18215).sample
        if case.guide == "style":
            return -guide(seen)
        return guide(seen, 0 * t).float().log_softmax(-1).gather(1, y[:, None]).sum()

    denoise, appraise = (torch.compile(f) if mode in COMPILED else f for f in (estimate, log_probability))

    def step() -> torch.Tensor:
        for _ in range(case.passes):
            if case.guidance != "clean":
                with torch.no_grad():
                    result = denoise(x)
            if case.guidance != "none":
                leaf = x.detach().requires_grad_()
                # The FLOP counter cannot follow a leaf into a module.
                result = torch.autograd.grad(appraise(leaf.view_as(leaf)), leaf)[0]
        return result

    return step


def seconds_of(work: Callable[[], torch.Tensor], budget: float) -> float:
    """The median of at least two calls, after one that warms up."""
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < budget:
        start = time.perf_counter()
        work().flatten()[0].item()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def time_step(case: Case, mode: str, batch: int) -> tuple[float, float]:
    """Milliseconds for each sample, and the GPU's peak GiB."""
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    step = make_step(case, mode, batch, DEVICE)
    if GPU:
        step()
        torch.cuda.reset_peak_memory_stats()
    return 1e3 * seconds_of(step, 4) / batch, torch.cuda.max_memory_allocated() / 2**30 if GPU else 0


def count_flops(case: Case) -> int:
    """Of one sample's convolutions and matrix products, done directly."""
    step = make_step(case, "tuned", 1, "meta")
    with FlopCounterMode(display=False) as counter:
        step()
    return int(counter.get_total_flops())


def measure_ceiling() -> float:
    """FLOP/s of a large matrix product or a large convolution, whichever is faster."""
    side, batch, dtype = (8192, 128, torch.float16) if GPU else (2048, 2, torch.float32)
    matrix = torch.randn(side, side, device=DEVICE, dtype=dtype)
    x, weight = (
        torch.randn(shape, device=DEVICE, dtype=dtype).contiguous(memory_format=torch.channels_last)
        for shape in ((batch, 256, 64, 64), (256, 256, 3, 3))
    )
    return max(
        2 * side**3 / seconds_of(lambda: matrix @ matrix, 1),
        2 * 9 * 256 * int(x.numel()) / seconds_of(lambda: torch.conv2d(x, weight, padding=1)[0, :, 0, 0], 1),
    )


def save_scripts(case: Case, folder: Path) -> list[str]:
    """Returns the settings with which Ballast finds them."""
    images, timesteps = torch.randn(2, *case.shape), torch.zeros(2)
    torch.jit.trace(peer_networks.ResNet(case.shape[0]).eval(), (images, timesteps)).save(folder / "guide.pt")
    settings = [f"guide.script={folder}/guide.pt", "guide.classes=10"]
    if case.model == "script":
        denoiser = torch.jit.trace(peer_networks.OwnDenoiser().eval(), (images, timesteps, timesteps.long()))
        denoiser.save(folder / "denoiser.pt")
        settings += [f"denoiser.script={folder}/denoiser.pt", f"denoiser.image_size={case.shape[1]}"]
    return settings
