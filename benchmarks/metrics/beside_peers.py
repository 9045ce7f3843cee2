"""Times Ballast beside torch-fidelity and SciPy's sqrtm in one run. Put torch-fidelity on PYTHONPATH."""

import argparse
import csv
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import scipy.linalg
import torch
from common import ROOT, pattern, read_features, relative_error, run_ballast
from torch_fidelity import metric_prc
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

T = TypeVar("T")
PEER_BATCH = 64
EXACT_IMAGES = 4  # Errors are measured against the peer in float64, on this many images.


def best_of(repeats: int, work: Callable[[], T]) -> tuple[float, T]:
    """`work` must end with its result on the CPU."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def frechet(a: torch.Tensor, b: torch.Tensor) -> float:
    x, y = a.cpu().numpy(), b.cpu().numpy()
    first, second = np.cov(x, rowvar=False), np.cov(y, rowvar=False)
    shift = x.mean(0, dtype=np.float64) - y.mean(0, dtype=np.float64)
    return float(shift @ shift + np.trace(first + second - 2 * scipy.linalg.sqrtm(first @ second).real))


def simulated(count: int, shift: float, options: argparse.Namespace) -> dict[str, torch.Tensor]:
    """Activations of Inception's widths, not negative, with a falling spectrum."""
    result = {}
    for name, width in (("pool", 2048), ("spatial", 2023)):
        mixing = (pattern(name, [width, width]) * torch.arange(1, width + 1)[:, None] ** -0.7).to(
            options.device
        )
        result[name] = (torch.randn(count, width, device=options.device) @ mixing / 2 + shift).relu()
    return result


def compare_scoring(options: argparse.Namespace, folder: Path) -> None:
    reference, samples = (
        simulated(options.references, 0.2, options),
        simulated(options.samples, 0.22, options),
    )
    files = [folder / "reference.npz", folder / "samples.npz"]
    for file, arrays in zip(files, (reference, samples), strict=True):
        np.savez(file, pool=arrays["pool"].cpu().numpy(), spatial=arrays["spatial"].cpu().numpy())

    def show(name: str, result: dict[str, float], peer_seconds: float) -> None:
        values = "  ".join(f"{key} {result[key]:.6f}" for key in ("fid", "sfid", "precision", "recall"))
        print(
            f"  {name:16}{result['seconds']:8.2f} s {peer_seconds / result['seconds']:6.2f}x  {values}",
            flush=True,
        )

    def peers() -> dict[str, float]:
        manifolds = (
            metric_prc.calculate_precision_recall_part
            if options.save_cpu_ram
            else metric_prc.calculate_precision_recall_full
        )
        precision, recall = manifolds(samples["pool"], reference["pool"])
        fid, sfid = (frechet(samples[name], reference[name]) for name in ("pool", "spatial"))
        return {"fid": fid, "sfid": sfid, "precision": precision, "recall": recall}

    print(f"Scoring {options.samples} against {options.references}")
    seconds, values = best_of(1, peers)
    show("peers", {**values, "seconds": seconds}, seconds)
    on_gpu = options.device != "cpu"  # There, the first pass also loads the libraries.
    for flags in [[], ["--adm"]] if on_gpu else [[]]:
        common = ["--device", options.device, "--repeats", 1 + on_gpu]
        show(
            " ".join(["ballast", *flags]),
            run_ballast(options.program, *common, "score", *files, *flags),
            seconds,
        )


def formula_inception() -> dict[str, torch.Tensor]:
    with (ROOT / "tests/data/golden/networks/inception.tsv").open() as table:
        return {
            row["name"]: pattern(row["name"], [int(size) for size in row["shape"].split("x")])
            * float(row["amplitude"])
            + float(row["offset"])
            for row in csv.DictReader(table, delimiter="\t")
        }


def peer_features(network: torch.nn.Module, file: Path, device: str, count: int) -> torch.Tensor:
    images = torch.from_numpy(np.load(file)[:count])
    batches = (batch.to(device).permute(0, 3, 1, 2).contiguous() for batch in torch.split(images, PEER_BATCH))
    return torch.cat([network(batch)[0] for batch in batches]).cpu()


def compare_extraction(options: argparse.Namespace, folder: Path) -> None:
    count, weights, file = options.images, options.weights or folder / "inception.pth", folder / "images.npy"
    if not options.weights:
        torch.save(formula_inception(), weights)
    np.save(file, torch.randint(256, (count, 256, 256, 3), dtype=torch.uint8).numpy())

    def peer(dtype: torch.dtype) -> torch.nn.Module:
        network: torch.nn.Module = FeatureExtractorInceptionV3(
            "inception",
            ["2048"],
            feature_extractor_weights_path=str(weights),
        )
        # Its own option for this takes "float64" to mean float32.
        network.feature_extractor_internal_dtype = dtype
        return network.to(options.device, dtype)

    exact = peer_features(peer(torch.float64), file, options.device, EXACT_IMAGES)
    times = []

    def show(name: str, seconds: float, features: torch.Tensor) -> None:
        times.append(seconds)
        error = relative_error(features[:EXACT_IMAGES], exact)
        print(
            f"  {name:34}{count / seconds:9.1f} images/s {times[0] / seconds:6.2f}x  error {error:.1e}",
            flush=True,
        )

    print(f"Inception on {count} images of 256 pixels, read from an npy file")
    on_gpu = options.device != "cpu"
    torch.backends.cudnn.benchmark = True
    work = partial(peer_features, peer(torch.float32), file, options.device, count)
    for tf32 in (False, True) if on_gpu else (False,):
        torch.backends.cudnn.allow_tf32 = tf32
        show("torch-fidelity" + ", TF32" * tf32, *best_of(2, work))
    for flags in [[], ["--half"]] if on_gpu else [[]]:
        arguments = [
            "--device",
            options.device,
            "--repeats",
            2,
            "extract",
            "inception",
            weights,
            file,
            folder,
        ]
        result = run_ballast(options.program, *arguments, *flags)
        show(" ".join(["ballast", *flags]), result["seconds"], read_features(folder / "pool", count))


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/metrics_bench")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--samples", type=int, default=50000, help="0 skips scoring")
    parser.add_argument("--references", type=int, default=10000)
    parser.add_argument(
        "--save-cpu-ram", action="store_true", help="the peer's option; else it holds 20 GB of distances"
    )
    parser.add_argument("--images", type=int, default=128, help="0 skips extraction")
    parser.add_argument(
        "--weights", type=Path, help="Inception's; by default they come from the tests' formula"
    )
    given = parser.parse_args()
    torch.manual_seed(0)
    print(f"{given.device}, {torch.get_num_threads()} threads, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as scratch:
        if given.samples:
            compare_scoring(given, Path(scratch))
        if given.images:
            compare_extraction(given, Path(scratch))
