"""What the scripts in this folder share."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import torch

ROOT = Path(__file__).resolve().parents[2]


def pattern(name: str, shape: list[int]) -> torch.Tensor:
    """The formula of tests/data/README.md."""
    seed = 0xCBF29CE484222325
    for letter in name.encode():
        seed = (seed ^ letter) * 0x100000001B3 % 2**64
    z = np.arange(1, np.prod(shape) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z = (z ^ z >> np.uint64(shift)) * np.uint64(factor)
    top = (z ^ z >> np.uint64(31)) >> np.uint64(40)
    return torch.from_numpy(top / 2**23 - 1).float().view(shape)


def run_ballast(program: Path, *arguments: object) -> Any:
    """Runs metrics_bench and returns the JSON that it prints."""
    command = [str(part) for part in (program, *arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def read_features(path: Path, count: int) -> torch.Tensor:
    return torch.from_numpy(np.fromfile(path, np.float32)).view(count, -1)


def relative_error(result: torch.Tensor, expected: torch.Tensor) -> float:
    return float((result.double() - expected).norm() / expected.norm())
