"""What the input holds and no stage touches reaches the output, cut as anndata would cut it."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.counts import make_counts
from support.inputs import assert_same_counts, dense, run_on

FILTERS = [
    {"filter_cells": {"where": ["age < 60"]}},
    {"filter_genes": {"where": ["ribo == false"]}},
]


def filtered(adata):
    return adata[adata.obs["age"] < 60, ~adata.var["ribo"]].copy()


@pytest.fixture
def full():
    """Large enough for several blocks, with something in every slot."""
    adata = make_counts(600, 250).to_anndata()
    rng = np.random.default_rng(0)
    adata.raw = adata.copy()
    adata = adata[:, 20:].copy()
    cells, genes = adata.shape
    velocity = rng.normal(size=adata.shape)
    velocity[:, 3] = np.nan
    adata.layers["velocity"] = velocity
    adata.layers["spliced"] = (adata.X * 2**40).astype(np.int64)
    adata.layers["by_gene"] = (adata.X / 3).tocsc()
    adata.obsm["X_umap"] = rng.normal(size=(cells, 2)).astype(np.float32)
    adata.obsm["cube"] = rng.integers(9, size=(cells, 2, 3))
    adata.obsm["guides"] = sparse.random(cells, 30, 0.1, "csr", random_state=0)
    adata.obsm["frame"] = adata.obs[["batch", "age"]].copy()
    adata.varm["loadings"] = rng.normal(size=(genes, 4))
    adata.varm["frame"] = adata.var[["ribo"]].copy()
    adata.varp["dense"] = rng.normal(size=(genes, genes))
    adata.varp["sparse"] = sparse.random(genes, genes, 0.05, "csr", random_state=1)
    adata.obsp["graph"] = sparse.random(cells, cells, 0.02, "csr", random_state=2)
    adata.uns["study"] = {"title": "Zellen", "doses": np.array([1.5, 2]), "deep": {"n": 3}}
    return adata


def assert_slots(got, want, slots=("layers", "obsm", "varm", "varp", "obsp")):
    for slot in slots:
        ours, theirs = getattr(got, slot), getattr(want, slot)
        assert set(ours) == set(theirs), slot
        for key, expected in theirs.items():
            if isinstance(expected, pd.DataFrame):
                assert ours[key].to_dict() == expected.to_dict(), key
            elif key is not None:  # anndata lists X among the layers
                assert sparse.issparse(ours[key]) == sparse.issparse(expected), key
                np.testing.assert_array_equal(dense(ours[key]), dense(expected), key, strict=True)


def write_shards(adata, folder, cuts, reorder=False):
    shards = []
    for number, rows in enumerate(np.split(np.arange(adata.n_obs), cuts)):
        shards.append(adata[rows].copy())
        genes = np.random.default_rng(number).permutation(adata.n_vars)
        stored = shards[-1][:, genes].copy() if reorder and number else shards[-1]
        stored.write_h5ad(folder / f"s{number}.h5ad")
    return shards


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_everything_is_carried_and_cut(scpipe, tmp_path, full, compression):
    full.write_h5ad(tmp_path / "in.h5ad")
    result = run_on(scpipe, "in.h5ad", FILTERS, ranks=(1, 3), compression=compression)
    adata, want = result.read(), filtered(full)
    assert_same_counts(adata, want)
    assert_slots(adata, want)
    assert_same_counts(adata.raw.to_adata(), want.raw.to_adata())
    assert adata.raw.var.to_dict() == want.raw.var.to_dict()
    np.testing.assert_equal(adata.uns["study"], full.uns["study"])
    assert not result.warnings
    adata.write_h5ad(tmp_path / "again.h5ad")


def test_shards_with_their_genes_in_other_orders(scpipe, tmp_path, full):
    shards = write_shards(full, tmp_path, [70, 70, 450], reorder=True)
    adata = run_on(scpipe, "s?.h5ad", FILTERS, ranks=(1, 2, 5)).read()
    full.obsp["graph"] = sparse.block_diag([shard.obsp["graph"] for shard in shards], "csr")
    want = filtered(full)
    assert_slots(adata, want)
    assert_same_counts(adata.raw.to_adata(), want.raw.to_adata())
    assert adata.uns["study"]["title"] == "Zellen"


@pytest.mark.parametrize("ranks", [1, 3])
def test_one_output_for_each_shard(scpipe, tmp_path, full, ranks):
    shards = write_shards(full, tmp_path, [70, 450])
    run_on(scpipe, "s?.h5ad", FILTERS, ranks=(ranks,), path="out/{shard}.h5ad")
    for number, shard in enumerate(shards):
        assert_slots(anndata.read_h5ad(tmp_path / f"out/s{number}.h5ad"), filtered(shard))


def test_what_the_shards_disagree_on_is_named(scpipe, tmp_path, full):
    other = full[300:].copy()
    other.uns["study"]["title"] = "another"
    other.varm["loadings"] = other.varm["loadings"] + 1
    other.obsm["X_umap"] = np.zeros((300, 3))
    other.obsm["cube"] = other.obsm["cube"] / 2
    other.raw = None
    del other.layers["spliced"]
    full[:300].copy().write_h5ad(tmp_path / "a.h5ad")
    other.write_h5ad(tmp_path / "b.h5ad")
    result = run_on(scpipe, "?.h5ad", ranks=(1, 2))
    adata = result.read()
    assert adata.raw is None and "raw" in result.warnings
    for key in ("uns/study", "varm/loadings", "obsm/X_umap", "layers/spliced"):
        slot, name = key.split("/")
        assert name not in getattr(adata, slot) and key in result.warnings
    assert adata.obsm["cube"].tolist() == [
        *full.obsm["cube"][:300].tolist(),
        *other.obsm["cube"].tolist(),
    ]


def test_an_outer_join_fills_layers_with_zeros(scpipe, tmp_path, full):
    shards = [full[:300, 5:].copy(), full[300:, :-5].copy()]
    for name, shard in zip("ab", shards, strict=True):
        shard.write_h5ad(tmp_path / f"{name}.h5ad")
    result = run_on(scpipe, {"paths": "?.h5ad", "join": "outer"}, ranks=(1, 2))
    assert_slots(result.read(), anndata.concat(shards, join="outer", fill_value=0), ["layers"])
    assert "varm/loadings" in result.warnings


def test_neighbours_keep_their_order_and_zero_distances(scpipe, tmp_path):
    adata = make_counts(3, 10).to_anndata()
    adata.obsp["distances"] = sparse.csr_matrix(([0.0, 2.0, 1.0], [2, 1, 0], [0, 2, 2, 3]), (3, 3))
    adata.write_h5ad(tmp_path / "in.h5ad")
    graph = run_on(scpipe, "in.h5ad").read().obsp["distances"]
    assert (graph.data.tolist(), graph.indices.tolist()) == ([0, 2, 1], [2, 1, 0])


def test_carry_leaves_out_columns_that_stages_still_use(scpipe, tmp_path, full):
    full.obs["n_genes"] = -1
    full.write_h5ad(tmp_path / "in.h5ad")
    source = {"paths": "in.h5ad", "carry": ["obsm"], "shard_key": "file"}
    result = run_on(scpipe, source, [*FILTERS, {"filter_cells": {"min_genes": 1}}], ranks=(1, 2))
    adata = result.read()
    assert_same_counts(adata, filtered(full))
    assert_slots(adata, filtered(full), ["obsm"])
    assert (sorted(adata.obs), list(adata.var)) == (["file", "n_genes"], [])
    assert adata.obs["n_genes"].min() > 0
    assert adata.raw is None and not adata.varm and not adata.obsp and list(adata.uns) == ["scpipe"]
    for key in ("obs/age", "var/ribo", "layers/spliced", "raw", "uns/study", "varp/dense"):
        assert key in result.warnings


def test_raw_as_the_input_is_not_written_again(scpipe, tmp_path, full):
    raw = full.raw.to_adata()
    raw.varm["own"] = np.arange(500.0).reshape(250, 2)
    full.raw = raw
    full.write_h5ad(tmp_path / "in.h5ad")
    result = run_on(scpipe, {"paths": "in.h5ad", "matrix": "raw"}, ranks=(1, 2))
    adata = result.read()
    assert_same_counts(adata, raw)
    assert_slots(adata, raw, ["varm", "obsm", "layers"])
    assert adata.raw is None
    assert "has other genes" in result.warnings and "layers/spliced" in result.warnings
    np.testing.assert_array_equal(run_on(scpipe, "in.h5ad").read().raw.varm["own"], raw.varm["own"])


@pytest.mark.parametrize("matrix", ["raw", "layers/counts"])
def test_x_becomes_a_layer_when_another_matrix_is_read(scpipe, tmp_path, matrix):
    adata = make_counts(50, 40).to_anndata()
    adata.raw = adata.copy()
    adata.layers["counts"] = adata.X.copy()
    adata.X = adata.X.log1p()
    adata.write_h5ad(tmp_path / "in.h5ad")
    got, want = (
        run_on(scpipe, {"paths": "in.h5ad", "matrix": matrix}, FILTERS).read(),
        filtered(adata),
    )
    want.layers["input_X"] = want.X
    assert_slots(got, want, ["layers"])
    np.testing.assert_array_equal(dense(got.X), dense(want.layers["counts"]))


@pytest.mark.parametrize("with_matrix", [True, False])
def test_kmeans_on_a_stored_embedding(scpipe, counts_file, with_matrix):
    start = ["normalize_total", "log1p", {"pca": {"n_comps": 8}}]
    kmeans = {"kmeans": {"n_clusters": 4}}
    whole = run_on(scpipe, counts_file, [*start, kmeans]).read()
    half = run_on(scpipe, counts_file, start, x="final" if with_matrix else "none")
    resumed = run_on(scpipe, half.output, [kmeans], ranks=(1, 3)).read()
    assert list(resumed.obs["kmeans"]) == list(whole.obs["kmeans"])
    assert_slots(resumed, whole, ["obsm", "varm"])


def test_stages_replace_what_was_carried(scpipe, tmp_path, full):
    full.obsm["X_pca"] = np.zeros((600, 2))
    full.varm["PCs"] = np.zeros((230, 2))
    full.uns["pca"] = {"stale": 1}
    full.write_h5ad(tmp_path / "in.h5ad")
    adata = run_on(scpipe, "in.h5ad", [*FILTERS, "log1p", {"pca": {"n_comps": 5}}]).read()
    assert adata.obsm["X_pca"].shape[1] == adata.varm["PCs"].shape[1] == 5
    assert "stale" not in adata.uns["pca"]
    np.testing.assert_array_equal(adata.obsm["X_umap"], filtered(full).obsm["X_umap"])


def test_unreadable_parts(scpipe, tmp_path, full):
    full.write_h5ad(tmp_path / "in.h5ad")
    with h5py.File(tmp_path / "in.h5ad", "a") as file:
        file.create_group("obsm/ragged").attrs["encoding-type"] = "awkward-array"
    result = run_on(scpipe, "in.h5ad", ranks=(1, 2))
    assert "obsm/ragged" in result.warnings
    assert_slots(result.read(), full, ["obsm"])

    with h5py.File(tmp_path / "in.h5ad", "a") as file:
        file["layers/spliced/indices"][-1] = 999
    config = {"input": "in.h5ad", "stages": []}
    refusal = scpipe.refuses(config, "layers/spliced", "cell599", "input.carry", ranks=2)
    assert not refusal.output.exists()
