"""Makes the benchmark's input files, each once."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

# As in Tahoe-100M.
CELLS_IN_A_PARQUET_FILE, CELLS_IN_A_ROW_GROUP, FIRST_TOKEN = 28_000, 1000, 3


class Shape(NamedTuple):
    cells: int
    genes: int

    def flags(self) -> list[str]:
        return ["--cells", str(self.cells), "--genes", str(self.genes)]


def _write_parquet_shard(source: Path, first: int, target: Path) -> None:
    with h5py.File(source) as file:
        offsets = file["X/indptr"][first : first + CELLS_IN_A_PARQUET_FILE + 1]
        entries = slice(offsets[0], offsets[-1])
        starts = pa.array((offsets - offsets[0]).astype("i4"))
        tokens = file["X/indices"][entries].astype("i8") + FIRST_TOKEN
        columns = {
            "genes": pa.ListArray.from_arrays(starts, tokens),
            "expressions": pa.ListArray.from_arrays(starts, file["X/data"][entries].astype("f4")),
            "BARCODE_SUB_LIB_ID": file["obs/_index"].asstr()[first : first + len(offsets) - 1],
        }
    pq.write_table(pa.table(columns), target, row_group_size=CELLS_IN_A_ROW_GROUP)


def _write_parquet(source: Path, folder: Path) -> None:
    folder.mkdir()
    with h5py.File(source) as file:
        cells, names = len(file["obs/_index"]), file["var/_index"].asstr()[:]
    genes = {"token_id": np.arange(len(names)) + FIRST_TOKEN, "gene_symbol": names}
    pq.write_table(pa.table(genes), folder / "genes.parquet")
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [
            pool.submit(_write_parquet_shard, source, first, folder / f"cells{first:09}.parquet")
            for first in range(0, cells, CELLS_IN_A_PARQUET_FILE)
        ]
    for job in jobs:
        job.result()


class Inputs:
    """`generator` is a script with --cells, --genes, --plain and --gzip; else scpipe simulates."""

    def __init__(self, folder: Path, program: Path, generator: Path | None) -> None:
        self.folder, self.program, self.generator = folder, program, generator

    def path(self, shape: Shape, form: str) -> Path:
        suffix = ".h5ad" if form in ("plain", "gzip") else ""
        return self.folder / f"{shape.cells}x{shape.genes}-{form}{suffix}"

    def _simulate(self, shape: Shape, target: Path, *options: str) -> None:
        subprocess.run(
            [self.program, "simulate", *shape.flags(), "-o", target, *options], check=True
        )

    def make(self, shape: Shape, form: str, forms_to_come: Iterable[str] = ()) -> Path:
        target = self.path(shape, form)
        if target.exists():
            return target
        if form == "parquet":
            _write_parquet(self.make(shape, "plain", forms_to_come), target)
        elif form == "shards":
            self._simulate(shape, target, "--shards", "3000")
        elif self.generator is None:
            self._simulate(shape, target, "--compression", "gzip" if form == "gzip" else "none")
        else:  # one call draws the cells for both forms
            command = [sys.executable, str(self.generator), *shape.flags()]
            for each in {form, *forms_to_come} & {"plain", "gzip"}:
                if not self.path(shape, each).exists():
                    command += [f"--{each}", str(self.path(shape, each))]
            subprocess.run(command, check=True, stdout=sys.stderr)
        os.sync()  # or the disk would still be busy with it during the timing
        return target

    def remove(self, shape: Shape, form: str) -> None:
        path = self.path(shape, form)
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def setting(self, shape: Shape, form: str, links: int) -> dict[str, Any]:
        """A config's `input`, with its files in the page cache."""
        path = self.path(shape, form)
        for file in path.iterdir() if path.is_dir() else [path]:
            with file.open("rb", buffering=0) as stream:
                buffer = bytearray(1 << 24)
                while stream.readinto(buffer):
                    pass
        if form == "parquet":
            return {"paths": f"{path}/cells*.parquet", "genes": f"{path}/genes.parquet"}
        if form == "shards":
            return {"paths": f"{path}/*.h5ad"}
        if links == 1:
            return {"paths": str(path)}
        copies = [self.folder / "links" / f"copy{number:03}.h5ad" for number in range(links)]
        for copy in copies:
            copy.parent.mkdir(exist_ok=True)
            copy.unlink(missing_ok=True)
            copy.symlink_to(path)
        return {"paths": [str(copy) for copy in copies]}
