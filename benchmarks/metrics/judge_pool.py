"""Writes the judge's activations of Fashion-MNIST's training images, as a pool for metrics_calibrate."""

import argparse
import gzip
import tempfile
from pathlib import Path

import numpy as np
from common import ROOT, read_features, run_ballast

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/metrics_bench")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    def read_idx(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((options.data / name).read_bytes()), np.uint8, offset=header)

    labels = read_idx("train-labels-idx1-ubyte.gz", 8).astype(np.int64)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.save(folder / "images.npy", read_idx("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1))
        arguments = ["fashion", ROOT / "experiments/fashion/judge.pt", folder / "images.npy", folder]
        run_ballast(options.program, "--device", options.device, "extract", *arguments)
        pool, spatial, logits = (
            read_features(folder / name, len(labels)) for name in ("pool", "spatial", "logits")
        )
    np.savez(options.out, pool=pool, spatial=spatial, logits=logits, labels=labels)
