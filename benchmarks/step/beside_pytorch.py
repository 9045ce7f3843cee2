"""Times guided steps in `ballast bench` and in PyTorch, in one run, and sets them against the hardware.

stock: the authors' modules as published, with their fp16 switch. tuned: frozen weights, fused attention, half
precision throughout on a GPU. compiled: tuned, channels-last, under torch.compile. expert: compiled, with
group norm rewritten for the compiler. PyTorch's time leaves out the filter, the noise and the update, which
Ballast's includes. Weights are random, and none is zero.

The floor is the time of the step's convolutions and products alone, at the best rate that the device reaches
in a large one. A share of that ceiling can pass 100%, since Winograd's algorithm multiplies less.
"""

import argparse
import json
import multiprocessing
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import peer_step
from cases import CASES, Case

IMAGES = Path(__file__).parents[2] / "experiments/fashion/reference.npz"
Result = TypeVar("Result")


def apart(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def time_ballast(program: str, case: Case, batch: int, precision: str, quick: bool) -> dict[str, Any]:
    preset = "fashion" if case.model == "script" else case.model
    words = [preset, f"--batch={batch}", f"--guidance={case.guidance}", f"--precision={precision}"]
    words += ["--steps=2", "--repeats=1"] if quick else []
    if case.passes > 1:
        words += ["method=freedom", f"passes={case.passes}", "window=0,999"]
    if case.guide == "style":
        words += ["guide=style", f"guide.content={IMAGES}", f"guide.style={IMAGES}", "denoiser.label=0"]
    with tempfile.TemporaryDirectory() as folder:
        if case.guide == "script":
            words += peer_step.save_scripts(case, Path(folder))
        done = subprocess.run([program, "bench", *words, "--json"], check=True, stdout=subprocess.PIPE)
    return dict(json.loads(done.stdout))


def compare(name: str, args: argparse.Namespace, ceiling: float) -> None:
    case = CASES[name]
    batch = args.batch or (case.gpu_batch if peer_step.GPU else case.cpu_batch)
    floor = 1e3 * apart(peer_step.count_flops, case) / ceiling
    own = time_ballast(args.ballast, case, batch, args.precision, quick=floor * batch > 2000)
    print(f"\n{name}: batch {batch}, {own['precision']}, {own['device']}, {own['threads']} threads")
    print(f"{'':10}{'ms':>10}{'GiB':>8}{'ratio':>8}{'of ceiling':>12}")

    def show(label: str, milliseconds: float, memory: float = 0) -> None:
        ratio, share = milliseconds / own["ms_per_sample_step"], floor / milliseconds
        gib = f"{memory:.1f}" if memory else ""
        print(f"{label:10}{milliseconds:10.5g}{gib:>8}{ratio:8.2f}{share:12.0%}", flush=True)

    show("floor", floor)
    show("Ballast", own["ms_per_sample_step"], own.get("peak_gib", 0))
    for mode in args.modes:
        show(mode, *apart(peer_step.time_step, case, mode, batch))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--batch", type=int, help="default: the case's own")
    parser.add_argument("--modes", nargs="*", choices=peer_step.MODES, default=["stock", "tuned", "expert"])
    parser.add_argument("--precision", default="auto", help="Ballast's")
    parser.add_argument("--ballast", default="build/bin/ballast")
    args = parser.parse_args()

    ceiling = apart(peer_step.measure_ceiling)
    print(f"ceiling: {ceiling / 1e9:,.0f} GFLOP/s")
    for name in args.cases:
        compare(name, args, ceiling)


if __name__ == "__main__":
    main()
