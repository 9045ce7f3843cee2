"""Times whole commands on inputs of two sizes, beside the Python that does the same where there is any.

The authors' `guided_diffusion` package must be on PYTHONPATH, for its crop.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

PEER_FOLDER = """
import glob, os, sys, types
sys.modules["mpi4py"] = types.SimpleNamespace(MPI=None)
sys.modules["blobfile"] = types.SimpleNamespace(BlobFile=open)
import torch
from guided_diffusion.image_datasets import ImageDataset
images = ImageDataset(64, sorted(glob.glob(sys.argv[1] + "/*.jpg")), random_flip=False)
for _ in torch.utils.data.DataLoader(images, 50, num_workers=len(os.sched_getaffinity(0))):
    pass
"""


class Bench:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program.resolve(), folder

    def run(self, command: list[str]) -> tuple[float, str]:
        start = time.perf_counter()
        environment = os.environ | {"BALLAST_CACHE": str(self.folder / "cache")}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        if done.returncode not in (0, 3, 4):
            raise RuntimeError(done.stderr)
        return time.perf_counter() - start, done.stdout

    def ballast(self, words: str, remark: str = "") -> tuple[float, str]:
        seconds, printed = self.run([str(self.program), *words.split()])
        print(f"{seconds:8.2f} s  {words[:90]} {remark}", flush=True)
        return seconds, printed


def write_jpegs(folder: Path, count: int) -> None:
    """Photograph-sized, with some detail at every scale."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    for i in range(count):
        if i >= 50:
            (folder / f"{i}.jpg").write_bytes((folder / f"{i % 50}.jpg").read_bytes())
            continue
        coarse = Image.fromarray(rng.integers(0, 240, (20, 30, 3), np.uint8)).resize((500 + i, 375))
        Image.fromarray(np.array(coarse) // 8 * 7 + rng.integers(0, 24, (375, 500 + i, 3), np.uint8)).save(
            folder / f"{i}.jpg", quality=90
        )


def time_folders(bench: Bench) -> None:
    for count in (300, 3000):
        write_jpegs(bench.folder / f"jpeg{count}", count)
        bench.ballast(f"reference jpeg{count} --size 64 --extractor fashion -o jpeg{count}.npz")
        seconds, _ = bench.run([sys.executable, "-c", PEER_FOLDER, f"jpeg{count}"])
        print(f"{seconds:8.2f} s    the authors' DataLoader, which only decodes and crops")


def time_runs(bench: Bench) -> None:
    bench.ballast("score fashion --reference fashion --extractor fashion", "(fills the cache)")
    step = json.loads(bench.ballast("bench fashion --json")[1])["ms_per_sample_step"]
    for count, ranks in ((96, "--ranks=1"), (960, "--ranks=1"), (960, "")):
        seconds, _ = bench.ballast(
            f"run fashion samples={count} steps=20 --only filter --fresh --out long {ranks}"
        )
        share = count * 20 * step / 1e3 / seconds
        print(f"{'':12}{share:.0%} of the bare step's rate, with start-up and scoring")
    for words in ("export long -o long.npz", "export long -o long_pngs", "sample fashion --only filter"):
        bench.ballast(words)


def time_many_rows(bench: Bench) -> None:
    for count in (20, 200):
        scales = ",".join(str(10 * i + 10) for i in range(count))
        Path(bench.folder, f"rows{count}.yaml").write_text(
            f"extends: fashion\nsamples: 16\nsteps: 2\nmethods:\n  f: {{filter: both, scale: [{scales}]}}\n"
        )
        run = f"runs/rows{count}"
        for words in (
            f"run rows{count}.yaml",
            f"run rows{count}.yaml",
            f"status {run}",
            f"compare {run} {run}",
        ):
            bench.ballast(words)
        for ending in ("tex", "html"):
            bench.ballast(f"report {run} -o report.{ending}")


def main() -> None:
    parts = {"folders": time_folders, "runs": time_runs, "rows": time_many_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--ballast", type=Path, default="build/bin/ballast")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in args.parts:
            parts[part](Bench(args.ballast, Path(folder)))


if __name__ == "__main__":
    main()
