"""Reads a run with h5py alone, by docs/store.md, and checks every checksum."""

import json
import sys
import zlib
from pathlib import Path

import h5py

run = Path(sys.argv[1])
for record in json.loads((run / "run.json").read_text())["rows"]:
    folder = run / "rows" / record["id"]
    for series in ("images", "activations-" + record["activations"]):
        (path,) = (folder / series).glob("*.h5")
        with h5py.File(path) as file:
            assert file.attrs["format_version"] == 1
            assert list(file["index"][: record["samples"]]) == list(range(record["samples"]))
            for i, checksum in enumerate(file["checksum"]):
                arrays = [file[name][i].tobytes() for name in sorted(file) if name != "checksum"]
                assert zlib.crc32(b"".join(arrays)) == checksum
    with h5py.File(run / record["result"]) as file:
        assert json.loads(file.attrs["record"])["metrics"] == record["metrics"]
        assert file["metrics/fid"][0] == record["metrics"]["fid"]["value"]
    print(record["name"], "reads")
