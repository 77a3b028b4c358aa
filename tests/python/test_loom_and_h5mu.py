"""The other HDF5 formats, and the compressions that take a plugin elsewhere."""

import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from support.counts import make_counts
from support.h5ad import assert_identical
from support.makers import BARCODES, SYMBOLS, A, B, as_anndata, assert_holds, assert_reads

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

ANTIBODIES = ["CD4_ab", "CD8_ab"]


@pytest.mark.parametrize(
    ("genes", "cells", "text"),
    [("Gene", "CellID", "S20"), ("var_names", "obs_names", h5py.string_dtype())],
)
@pytest.mark.parametrize("chunks", [None, (4, 4)])
def test_loom(scpipe, genes, cells, text, chunks):
    path = scpipe.folder / "a.loom"
    with h5py.File(path, "w") as file:
        for key, matrix in {"matrix": A, "layers/unspliced": B}.items():
            file.create_dataset(
                key, data=matrix.T, chunks=chunks, compression="gzip" if chunks else None
            )
        file[f"row_attrs/{genes}"] = np.array(SYMBOLS, text)
        file[f"col_attrs/{cells}"] = np.array(BARCODES, text)
        file["col_attrs/Clusters"] = np.arange(10)
        file["col_attrs/tsne"] = B[:, :2]
    found = assert_reads(scpipe, path, ranks=2, unspliced=B)
    assert list(found.obs["Clusters"]) == list(range(10))
    assert np.array_equal(found.obsm["tsne"], B[:, :2])
    path.write_bytes(path.read_bytes()[:3000])
    scpipe.refuses({"input": path}, "a.loom is truncated")


def write_h5mu(path, obs, **modalities):
    with h5py.File(path, "w") as file:
        anndata.io.write_elem(file, "obs", obs)
        for name, cells in modalities.items():
            anndata.io.write_elem(file.require_group("mod"), name, cells)
    return path


def test_the_modalities_of_h5mu_follow_the_cells_by_name(scpipe):
    protein = as_anndata(B[:0:-1, :2], BARCODES[:0:-1], ANTIBODIES)
    obs = pd.DataFrame({"donor": range(10), "rna:own": 1}, BARCODES)[::-1]
    path = write_h5mu(scpipe.folder / "a.h5mu", obs, prot=protein, rna=as_anndata())
    with h5py.File(path, "r+") as file:  # as from R
        for key in ("mod/rna", "mod/rna/X", "mod/rna/obs"):
            del file[key].attrs["encoding-type"]
    found = assert_reads(scpipe, path, ranks=2)
    assert np.array_equal(found.obsm["prot"].toarray(), B[:, :2] * (np.arange(10) > 0)[:, None])
    assert list(found.uns["prot"]["var"].index) == ANTIBODIES
    assert found.obs.to_dict("list") == {"donor": list(range(10))}


def test_modalities_without_a_telling_name(scpipe):
    path = write_h5mu(
        scpipe.folder / "a.h5mu", pd.DataFrame(index=BARCODES), one=as_anndata(B), two=as_anndata()
    )
    scpipe.refuses({"input": path}, "input.modality", "one, two")
    assert_holds(scpipe.run({"input": {"paths": path, "modality": "two"}}).read())


@pytest.mark.parametrize(("ranks", "compression"), [(1, "none"), (3, "gzip")])
def test_an_h5mu_output(scpipe, ranks, compression):
    mudata = pytest.importorskip("mudata")
    counts = make_counts(900, 300)
    counts.var["feature_types"] = ["Gene Expression"] * 296 + ["Antibody Capture"] * 4
    stages = [{"filter_cells": {"where": ["age < 60"]}}, "log1p", {"pca": {"n_comps": 3}}]
    config = {
        "input": counts.write(scpipe.folder / "a.h5ad"),
        "output": {"compression": compression},
        "stages": stages,
    }
    plain = scpipe.run(config)
    path = scpipe.run(config, "--output", "out.h5mu", ranks=ranks).output
    with warnings.catch_warnings(action="error"):
        found = mudata.read_h5mu(path)
    expected = plain.read()
    assert found.shape == (len(expected), 300) and found.obs_names.equals(expected.obs_names)
    assert (found["rna"].X != expected.X).nnz == 0
    assert (expected.obsm["antibody_capture"][5:9] != found[5:9]["antibody_capture"].X).nnz == 0
    assert_identical(
        *(scpipe.run({"input": p, "stages": ["kmeans"]}).output for p in (path, plain.output))
    )


@pytest.mark.parametrize("codec", ["Zstd", "LZ4", "Blosc"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_h5ad_compressed_by_a_plugin(scpipe, codec, dtype):
    plugin = pytest.importorskip("hdf5plugin")
    counts = make_counts(500, 200)
    path = counts.write(scpipe.folder / "a.h5ad")
    with h5py.File(path, "r+") as file:
        del file["X/data"]
        stored = file.create_dataset(
            "X/data", data=counts.X.data.astype(dtype), chunks=(9000,), **getattr(plugin, codec)()
        )
        address = stored.id.get_chunk_info(1).byte_offset
    assert (scpipe.run({"input": path}).read().X != counts.X).nnz == 0
    with path.open("r+b") as file:
        file.seek(address)
        file.write(b"\xff" * 16)
    scpipe.refuses({"input": path}, "a.h5ad is damaged")
