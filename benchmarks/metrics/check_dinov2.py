"""Checks Ballast's DINOv2 against the transformers library, or rewrites the tests' tiny cases with it."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from common import ROOT, pattern, read_features, relative_error, run_ballast
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from transformers import Dinov2Config, Dinov2Model

TINY = {"model_type": "dinov2", "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
VARIANTS = [
    {"patch_size": 14, "image_size": 70},
    {"patch_size": 32, "use_swiglu_ffn": True, "qkv_bias": False},
]


def formula_images(count: int, height: int, width: int) -> torch.Tensor:
    return ((pattern("input", [count, 3, height, width]) + 1) * 128).to(torch.uint8)


def formula_weight(name: str, shape: list[int]) -> torch.Tensor:
    is_gain = "norm" in name and name.endswith(".weight")
    return pattern(name, shape) * 0.25 + is_gain


def features(model: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    x = torch.nn.functional.interpolate(images.float(), (224, 224), mode="bicubic", antialias=True) / 255
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    pool: torch.Tensor = model.eval()((x - mean) / deviation).pooler_output
    return pool


def write_cases() -> None:
    cases = []
    for variant in VARIANTS:
        config = {**TINY, **variant}
        with tempfile.TemporaryDirectory() as folder:  # The names in a file are not those in memory.
            Dinov2Model(Dinov2Config.from_dict(dict(config))).save_pretrained(folder)
            file = Path(folder, "model.safetensors")
            shapes = {name: list(tensor.shape) for name, tensor in load_file(file).items()}
            save_file({name: formula_weight(name, shape) for name, shape in shapes.items()}, file)
            model = Dinov2Model.from_pretrained(folder)
        pool = [round(value, 7) for value in features(model, formula_images(2, 300, 100)).flatten().tolist()]
        cases.append(json.dumps({"config": config, "pool": pool, "shapes": shapes}))
    (ROOT / "tests/metrics/dinov2_cases.json").write_text("[\n" + ",\n".join(cases) + "\n]\n")


def check(program: Path, name: str, device: str) -> bool:
    folder = (
        name if Path(name).is_dir() else snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])
    )
    model = Dinov2Model.from_pretrained(folder)
    clothes = torch.from_numpy(np.load(ROOT / "experiments/fashion/reference.npz")["arr_0"][:4]).permute(
        0, 3, 1, 2
    )
    errors = []
    for images in (clothes, formula_images(2, 512, 384)):
        with tempfile.TemporaryDirectory() as scratch:
            file, out = Path(scratch, "images.npy"), Path(scratch, "pool")
            np.save(file, images.permute(0, 2, 3, 1).contiguous().numpy())
            result = run_ballast(program, "--device", device, "extract", "dinov2", folder, file, scratch)
            errors.append(relative_error(read_features(out, len(images)), features(model, images)))
        print(f"{result['name']} on {list(images.shape)}: relative error {errors[-1]:.1e}")
    return all(error < 1e-4 for error in errors)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/metrics_bench")
    parser.add_argument(
        "--model", default="facebook/dinov2-small", help="a name on Hugging Face, or a folder"
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--write-cases", action="store_true")
    options = parser.parse_args()
    if options.write_cases:
        write_cases()
    else:
        sys.exit(0 if check(options.program, options.model, options.device) else 1)
