"""A small matrix, and the pieces that makers' folders are made of."""

import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import yaml
from scipy import sparse

from support.reading import dense

A, B, C = np.random.default_rng(5).poisson([[[3]], [[1]], [[0.5]]], (3, 10, 6))
BARCODES = [f"GATTACAGATTAC{'ACGT'[n // 4]}{'ACGT'[n % 4]}T-1" for n in range(10)]
OTHER_BARCODES = [name.replace("GATT", "CCTT", 1) for name in BARCODES]
BOTH = (np.vstack([A, B]), BARCODES + OTHER_BARCODES)
SAMPLES = {"a": (A, BARCODES), "b": (B, OTHER_BARCODES)}
SYMBOLS = ["CD3E", "LYZ", "MT-ND1", "RPL13", "GNLY", "VIM"]
IDS = [f"ENSG000000000{n + 10}" for n in range(6)]
FEATURE_LINES = [
    f"{id_}\t{symbol}\tGene Expression" for id_, symbol in zip(IDS, SYMBOLS, strict=True)
]


def write(path, content):
    """Bytes, text or lines, gzipped if the name says so."""
    if not isinstance(content, bytes):
        content = (content if isinstance(content, str) else "\n".join(content) + "\n").encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


def write_mtx(path, matrix):
    rows, columns = np.nonzero(matrix)
    head = [
        "%%MatrixMarket matrix coordinate integer general",
        "{} {} {}".format(*matrix.shape, len(rows)),
    ]
    return write(
        path, head + [f"{i + 1} {j + 1} {matrix[i, j]}" for i, j in zip(rows, columns, strict=True)]
    )


def write_trio(folder, matrix=A, cells=BARCODES, features=FEATURE_LINES, name="{}"):
    write_mtx(folder / (name.format("matrix") + ".mtx.gz"), matrix.T)
    write(folder / (name.format("barcodes") + ".tsv.gz"), cells)
    if features:
        write(folder / (name.format("features") + ".tsv.gz"), features)
    return folder


def write_h5(path, matrix=A, cells=BARCODES):
    path.parent.mkdir(parents=True, exist_ok=True)
    stored = sparse.csr_matrix(matrix)
    with h5py.File(path, "w") as file:
        for part in ("data", "indices", "indptr"):
            file[f"matrix/{part}"] = getattr(stored, part)
        file["matrix/shape"] = matrix.shape[::-1]
        for key, names in {"barcodes": cells, "features/name": SYMBOLS, "features/id": IDS}.items():
            file[f"matrix/{key}"] = np.array(names, "S")
    return path


def as_frame(matrix=A):
    return pd.DataFrame(matrix, BARCODES, SYMBOLS)


def as_anndata(matrix=A, cells=BARCODES, genes=SYMBOLS):
    frames = (pd.DataFrame(index=names) for names in (cells, genes))
    return anndata.AnnData(sparse.csr_matrix(matrix, dtype="f4"), *frames)


def assert_holds(found, matrix=A, cells=BARCODES, genes=SYMBOLS, **layers):
    assert (list(found.obs_names), list(found.var_names)) == (list(cells), list(genes))
    assert np.array_equal(dense(found.X), matrix)
    for name, values in layers.items():
        assert np.array_equal(dense(found.layers[name]), values), name


def assert_reads(scpipe, path, *expected, ranks=1, **layers):
    """As `input`, and as `init` spells that. Returns the first."""
    drafted = yaml.safe_load(scpipe.command("init", path).stdout)["input"]
    results = [scpipe.run({"input": source}, ranks=ranks).read() for source in (path, drafted)]
    for found in results:
        assert_holds(found, *expected, **layers)
    return results[0]
