"""Times a training step in `ballast train` and in the authors' code, which loads Ballast's checkpoint.

Their `guided_diffusion` package and benchmarks/step must be on PYTHONPATH. Both sides make whole float32
steps on the CPU, with AdamW, clipping and an average. Ballast's time includes reading images and drawing
noise, while PyTorch is handed tensors. Each side spreads over the cores as it does by default.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import peer_networks
import torch
from guided_diffusion import script_util

DATA = Path(__file__).parents[2] / "experiments/fashion/reference.npz"
RECIPES = ("fashion_denoiser", "fashion_classifier_clean")
WARM_UP = 2


def time_ballast(program: str, recipe: str, batch: int, steps: int, out: Path) -> float:
    """Seconds per step: the difference of a longer and a shorter run, so that starting and saving cancel."""

    def run(count: int) -> float:
        command = [program, "train", f"train/{recipe}", f"data={DATA}", f"batch={batch}", f"steps={count}"]
        start = time.perf_counter()
        subprocess.run(
            [*command, "--device=cpu", f"--out={out / str(count)}"], check=True, capture_output=True
        )
        return time.perf_counter() - start

    return (run(WARM_UP + steps) - run(WARM_UP)) / steps


def time_pytorch(recipe: str, weights: Path, batch: int, microbatch: int, steps: int) -> float:
    network = peer_networks.fashion()[RECIPES.index(recipe)]
    network.load_state_dict(torch.load(weights, weights_only=True), strict=True)
    diffusion = script_util.create_gaussian_diffusion(learn_sigma=True, rescale_learned_sigmas=True)
    parameters = list(network.parameters())
    average = [parameter.detach().clone() for parameter in parameters]
    optimizer = torch.optim.AdamW(parameters, 1e-4, fused=True)
    images, labels = torch.rand(microbatch, 1, 28, 28) * 2 - 1, torch.randint(10, (microbatch,))

    def backward() -> None:
        timesteps = torch.randint(1000, (microbatch,))
        if recipe == "fashion_denoiser":
            loss = diffusion.training_losses(network, images, timesteps, {"y": labels})["loss"].mean()
        else:
            loss = torch.nn.functional.cross_entropy(network(images, 0 * timesteps), labels)
        (loss * microbatch / batch).backward()

    starts = []
    for _ in range(WARM_UP + steps):
        starts.append(time.perf_counter())
        optimizer.zero_grad()
        for _ in range(batch // microbatch):
            backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        torch._foreach_lerp_(average, [parameter.detach() for parameter in parameters], 0.005)
    return (time.perf_counter() - starts[WARM_UP]) / steps


def time_round(program: str, recipe: str, batch: int, steps: int) -> list[float]:
    with tempfile.TemporaryDirectory() as out:
        own = time_ballast(program, recipe, batch, steps, Path(out))
        weights = Path(out, str(WARM_UP), "weights.pt")
        return [own, *(time_pytorch(recipe, weights, batch, size, steps) for size in (batch, 16))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=64, choices=[64, 128, 256])
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=5, help="the sides take turns, and medians are printed")
    parser.add_argument("--ballast", default="build/bin/ballast")
    args = parser.parse_args()

    print(
        f"ms per image at batch {args.batch}, {torch.get_num_threads()} threads, PyTorch {torch.__version__}"
    )
    print(f"{'':26}{'Ballast':>10}{'PyTorch':>10}{'in 16s':>10}")
    for recipe in RECIPES:
        rounds = [time_round(args.ballast, recipe, args.batch, args.steps) for _ in range(args.rounds)]
        seconds = [statistics.median(side) for side in zip(*rounds, strict=True)]
        print(f"{recipe:26}" + "".join(f"{1e3 * each / args.batch:10.2f}" for each in seconds), flush=True)


if __name__ == "__main__":
    main()
