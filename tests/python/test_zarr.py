"""zarr stores, read and written."""

import json
import shutil
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import zarr
from scipy import sparse
from support.counts import make_counts
from support.h5ad import assert_identical
from support.makers import A, as_anndata, assert_holds, assert_reads, write
from support.pipelines import NORMALIZE

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*0.14:DeprecationWarning")

ANALYSIS = [
    "qc_metrics",
    *NORMALIZE,
    {"pca": {"n_comps": 5}},
    "neighbors",
    "leiden",
    {"rank_genes_groups": {"groupby": "cell_type", "pts": True}},
]


@pytest.fixture(scope="module")
def rich():
    cells = make_counts(400, 120).to_anndata()
    cells.layers["dense"] = cells.X.toarray()
    cells.layers["csc"] = cells.X.tocsc()
    cells.obs["zeros"] = 0
    cells.obs["maybe"] = pd.array([1, None] * 200, "Int32")
    cells.obsm["cube"] = np.arange(400 * 6.0).reshape(400, 2, 3)
    cells.uns |= {"word": "größe", "number": 1.5, "nothing": np.zeros(3), "words": ["a", "β"]}
    sc.tl.rank_genes_groups(cells, "cell_type", n_genes=3)
    return cells


def save(cells, path, version, **options):
    with anndata.settings.override(zarr_write_format=version):
        cells.write_zarr(path, **options)
    return path


def read_quietly(path):
    with warnings.catch_warnings(action="error"):
        return anndata.read_zarr(path)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_store_gives_what_h5ad_gives(scpipe, rich, version, zipped):
    rich.write_h5ad(scpipe.folder / "a.h5ad")
    path = save(rich, scpipe.folder / "a.zarr", version)
    if zipped:
        path = shutil.make_archive(path, "zip", path)
    expected, found = (scpipe.run({"input": source}, ranks=2) for source in ("a.h5ad", path))
    assert "zarr" in found.log and found.warnings == ""
    assert_identical(expected.output, found.output)


STORAGE = {
    "plain": {"compressors": None, "chunks": (3, 4)},
    "shards": {
        "chunks": (2, 2),
        "shards": (4, 4),
        "compressors": [zarr.codecs.GzipCodec(), zarr.codecs.Crc32cCodec()],
    },
    "blosc": {"compressors": zarr.codecs.BloscCodec(), "dtype": "f2"},
    "turned": {
        "filters": zarr.codecs.TransposeCodec(order=(1, 0)),
        "chunks": (4, 5),
        "serializer": zarr.codecs.BytesCodec(endian="big"),
    },
}


@pytest.mark.parametrize("form", STORAGE)
def test_ways_to_store_a_dense_matrix(scpipe, form):
    path = save(as_anndata(), scpipe.folder / "a.zarr", 3)
    options = {"dtype": "i4", "config": {"write_empty_chunks": True}} | STORAGE[form]
    zarr.create_array(path / "X", shape=A.shape, overwrite=True, **options)[:] = A
    assert_reads(scpipe, path)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "array", ["X/data", "X/indices", "X/indptr", "obs/_index", "obs/batch/codes"]
)
def test_a_lost_or_damaged_chunk(scpipe, rich, version, array):
    path = save(rich, scpipe.folder / "a.zarr", version)
    chunk = max((path / array).rglob("0"), key=str)
    whole = chunk.read_bytes()
    for content in (whole[: len(whole) // 2], b""):
        chunk.write_bytes(content)
        scpipe.refuses({"input": path}, "a.zarr is damaged", array)
    if version == 3:
        chunk.write_bytes(whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:])
        scpipe.refuses({"input": path}, "checksum")
    chunk.unlink()
    scpipe.refuses({"input": path}, f"lacks the chunk {array}", "input.empty_chunks")


def test_chunks_of_zeros_that_the_writer_left_out(scpipe):
    cells = as_anndata()
    cells.X = A * (np.arange(10) < 5)[:, None]
    path = save(cells, scpipe.folder / "a.zarr", 2, chunks=(5, 6))
    scpipe.refuses({"input": path}, "input.empty_chunks")
    assert_holds(scpipe.run({"input": {"paths": path, "empty_chunks": True}}).read(), cells.X)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"shape": [10**15]}, "damaged"),
        ({"chunks": [10**12]}, "too large"),
        ({"shape": [4e47]}, "no whole number"),
        ({"chunks": [0]}, "don't fit"),
        ({"compressor": {"id": "pickle"}}, "pickle"),
        ({"dtype": None}, "type"),
    ],
)
def test_metadata_that_is_wrong(scpipe, change, words):
    path = save(as_anndata(), scpipe.folder / "a.zarr", 2) / "X/data/.zarray"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    scpipe.refuses({"input": "a.zarr"}, "a.zarr", words, timeout=20)


@pytest.mark.parametrize(("ranks", "compression"), [(1, "none"), (3, "gzip")])
def test_the_output_is_that_of_h5ad(scpipe, rich, backend, ranks, compression):
    rich.write_h5ad(scpipe.folder / "a.h5ad")
    output = {"keep_counts": True, "compression": compression}
    config = {"input": "a.h5ad", "output": output, "stages": ANALYSIS}
    expected = scpipe.run(config, backend=backend)
    store = scpipe.run(config, "--output", "out.zarr", backend=backend, ranks=ranks).output
    assert json.loads((store / "zarr.json").read_text())["zarr_format"] == 3
    found = read_quietly(store)
    found.var = found.var.infer_objects()  # anndata gives zarr's strings as objects
    found.write_h5ad(scpipe.folder / "found.h5ad")
    expected.read().write_h5ad(scpipe.folder / "wanted.h5ad")
    assert_identical(scpipe.folder / "found.h5ad", scpipe.folder / "wanted.h5ad")
    restarts = [
        scpipe.run({"input": path, "stages": ["umap"]}) for path in (store, expected.output)
    ]
    assert_identical(*(restart.output for restart in restarts))


def test_ranks_share_the_chunks_of_a_large_matrix(scpipe):
    counts = make_counts(6000, 800)
    config = {"input": counts.write(scpipe.folder / "a.h5ad"), "output": {"path": "out.zarr"}}
    store = scpipe.run(config, ranks=4).output
    assert len(list((store / "X/data/c").iterdir())) > 1
    found = read_quietly(store)
    assert (found.X != counts.X).nnz == 0 and found.obs_names.equals(counts.obs.index)


def test_a_store_for_each_shard_and_for_pseudobulk(scpipe):
    counts = make_counts(300, 40)
    parts = {"a": slice(0, 100), "b": slice(0, 0), "c": slice(100, 300)}
    shards = [
        counts.rows(rows).write(scpipe.folder / f"{name}.h5ad") for name, rows in parts.items()
    ]
    stages = [{"aggregate": {"by": "batch", "path": "sums.zarr"}}]
    scpipe.run({"input": shards, "output": "out/{shard}.zarr", "stages": stages}, ranks=2)
    stacked = sparse.vstack([read_quietly(scpipe.folder / f"out/{name}.zarr").X for name in parts])
    assert (stacked != counts.X).nnz == 0
    assert read_quietly(scpipe.folder / "sums.zarr").X.sum() == counts.X.sum()
    assert (scpipe.run({"input": "out"}).read().X != counts.X).nnz == 0


def test_only_a_store_is_ever_replaced(scpipe):
    as_anndata().write_h5ad(scpipe.folder / "a.h5ad")
    config = {"input": "a.h5ad", "output": {"path": "out.zarr"}}
    notes = write(scpipe.folder / "out.zarr/notes.txt", "mine")
    scpipe.refuses(config, "no AnnData store")
    notes.unlink()
    scpipe.run(config | {"stages": ["qc_metrics"]})
    assert list(read_quietly(scpipe.run(config).output).obs) == []
    scpipe.refuses(config | {"input": "out.zarr"}, "also the input")
    scpipe.refuses(config, "lies in the output", flags=["--set", "output.report=out.zarr/r.html"])
    write(notes, "mine")
    scpipe.refuses(config, "notes.txt")
    assert notes.read_text() == "mine" and not list(scpipe.folder.glob(".scpipe*"))
