"""Writes this folder's files with PyTorch, NumPy and Pillow, whose readings the tests expect."""

import argparse
import collections
import io
import os
import warnings
import zipfile

import numpy as np
import torch
from PIL import Image

os.chdir(os.path.dirname(os.path.abspath(__file__)))
warnings.simplefilter("ignore")
random = np.random.default_rng(0)


class Command:
    def __reduce__(self):
        return os.mkdir, ("made_by_a_pickle",)


def write_checkpoints():
    base = torch.arange(12.0)
    tagged = base[:2].clone()
    tagged.note = "has an attribute"
    state = collections.OrderedDict(
        [
            ("module.a.weight", base.view(3, 4)),
            ("module.a.bias", base[2::3]),
            ("module.empty", base[:0]),
            ("module.tagged", tagged),
            ("other.expanded", base[5].expand(2, 2)),
        ]
    )
    layer = torch.nn.Linear(2, 1)
    optimiser = torch.optim.Adam(layer.parameters())
    layer(torch.ones(2)).backward()
    optimiser.step()
    loop = []
    loop.append(loop)
    extras = [Command(), {1, 2}, frozenset([3]), b"x", bytearray(b"y"), 2**70, -(2**40), np.ones(2), loop]
    run = {
        "net": {"state": state},
        "optimiser": optimiser.state_dict(),
        "step": torch.tensor(3),
        "args": argparse.Namespace(rate=0.1),
        "extras": extras,
    }
    for protocol in 2, 3, 4, 5:
        torch.save(run, f"zip{protocol}.pt", pickle_protocol=protocol)
    for protocol in 2, 4:
        torch.save(
            run, f"legacy{protocol}.pt", pickle_protocol=protocol, _use_new_zipfile_serialization=False
        )
    with (
        zipfile.ZipFile("zip2.pt") as source,
        zipfile.ZipFile("deflated.pt", "w", zipfile.ZIP_DEFLATED) as packed,
    ):
        for name in source.namelist():
            packed.writestr(name, source.read(name))
    torch.save({"wide": base.to(torch.uint16), "sparse": base.to_sparse()}, "rare_tensors.pt")
    torch.save(layer, "module.pt")
    torch.jit.script(torch.nn.Identity()).save("script.pt")


def write_arrays():
    images = np.linspace(0, 255, 2 * 4 * 5 * 3).round().astype(np.uint8).reshape(2, 4, 5, 3)
    variants = {
        "plain": images,
        "fortran_nchw": np.asfortranarray(images.transpose(0, 3, 1, 2)),
        "big_endian": images.astype(">i4"),
        "uint16": images.astype("u2"),
        "half": (images / 255).astype("f2"),
        "signed": images / 127.5 - 1,
        "float255": images.astype("f4"),
        "rgba": np.concatenate([images, images[..., :1]], axis=3),
        "version2": images,
        "version3": images,
    }
    with zipfile.ZipFile("variants.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in variants.items():
            with archive.open(name + ".npy", "w") as member:
                np.lib.format.write_array(member, array, {"version2": (2, 0), "version3": (3, 0)}.get(name))
    np.savez(
        "labelled.npz",
        samples=images,
        labels=np.array([[7], [9]], "i2"),
        text=np.array(["a"]),
        objects=np.array([{}]),
        records=np.zeros(1, [("shape", "i4"), ("descr", "f4")]),
    )
    np.savez("statistics.npz", mu=np.arange(2.0), sigma=np.eye(2))


def noise(height, width, channels=3):
    return random.integers(0, 256, (height, width, channels), dtype=np.uint8)


def write_pictures():
    colour = Image.fromarray(noise(9, 11))
    deep = random.integers(0, 65536, (6, 7), dtype=np.uint16)
    pictures = {
        "a/cmyk.jpg": (Image.frombytes("CMYK", (11, 9), noise(9, 11, 4).tobytes()), "JPEG", {}),
        "a/colour.JPEG": (colour, "JPEG", {}),
        "a/progressive.jpeg": (colour, "JPEG", {"progressive": True}),
        "b/bits.png": (colour.convert("1"), "PNG", {}),
        "b/deep.png": (Image.fromarray(deep), "PNG", {}),
        "b/grey.jpg": (colour.convert("L"), "JPEG", {}),
        "b/grey_alpha.png": (colour.convert("LA"), "PNG", {}),
        "palette.png": (colour.quantize(9), "PNG", {"transparency": 0}),
        "really_png.jpg": (colour, "PNG", {}),
        "rgba.PNG": (Image.fromarray(noise(5, 4, 4)), "PNG", {}),
    }
    expected = {}
    with zipfile.ZipFile("pictures.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for index, (name, (picture, kind, options)) in reversed(list(enumerate(pictures.items()))):
            data = io.BytesIO()
            picture.save(data, kind, **options)
            archive.writestr(name, data.getvalue())
            read = Image.open(data).convert("L" if name.startswith("b/") else "RGB")
            # Pillow clips 16-bit grey, though it takes the high byte of 16-bit colour.
            expected[str(index)] = np.atleast_3d((deep >> 8).astype(np.uint8) if "deep" in name else read)
        for name in "__MACOSX/a/._colour.JPEG", ".cache/old.png", "notes.txt", "a/":
            archive.writestr(name, "")
    np.savez_compressed("pictures.npz", **expected)


def write_crops():
    arrays = {}
    for index, (height, width, size) in enumerate(
        [(37, 53, 8), (45, 18, 5), (5, 7, 12), (8, 13, 8), (10, 25, 5)]
    ):
        arrays[f"image{index}"] = noise(height, width)
        picture = Image.fromarray(arrays[f"image{index}"])
        while min(picture.size) >= 2 * size:
            picture = picture.resize((picture.width // 2, picture.height // 2), Image.BOX)
        factor = size / min(picture.size)
        picture = picture.resize(
            (round(picture.width * factor), round(picture.height * factor)), Image.BICUBIC
        )
        left, top = (picture.width - size) // 2, (picture.height - size) // 2
        arrays[f"crop{index}"] = np.array(picture.crop((left, top, left + size, top + size)))
    np.savez("crops.npz", **arrays)


write_checkpoints()
write_arrays()
write_pictures()
write_crops()
