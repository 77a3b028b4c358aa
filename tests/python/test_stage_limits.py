"""Values and settings at the edge of what a stage can do: the right result, or a clear refusal."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support.counts import counts_of, make_counts
from support.oracle import Replay, check_run, dense, sc
from support.pipelines import NORMALIZE, QC, hvg


def config_for(scpipe, counts, *stages):
    return {"input": counts.write(scpipe.folder / "in.h5ad"), "stages": stages}


def with_columns(counts, columns):
    """The counts with some genes set to the given values."""
    values = counts.X.toarray()
    for gene, value in columns.items():
        values[:, gene] = value
    counts.X = sparse.csr_matrix(values)
    return counts


def test_stored_zeros_are_not_detected(scpipe, backend):
    counts = make_counts()
    counts.X.data[::3] = 0
    stages = [
        QC,
        {"filter_cells": {"min_genes": 60}},
        {"filter_genes": {"min_cells": 20}},
    ]
    check_run(scpipe, counts, stages, backend=backend)


@pytest.mark.parametrize("factor", [3000, 0.37], ids=["above 65535", "fractional"])
def test_counts_that_need_wide_values(scpipe, backend, factor):
    counts = make_counts()
    counts.X *= factor
    stages = [
        QC,
        "normalize_total",
        "log1p",
        hvg(n_top_genes=50),
        "scale",
        {"pca": {"n_comps": 5}},
    ]
    check_run(scpipe, counts, stages, {"keep_counts": True}, backend=backend)


def test_more_than_65535_genes(scpipe, backend):
    counts = make_counts(40, 66_000, depth=0.2)
    stages = [
        {"qc_metrics": {"percent_top": [100]}},
        {"filter_genes": {"min_cells": 20}},
    ]
    check_run(scpipe, counts, [*stages, *NORMALIZE, "scale", "pca"], backend=backend)


def test_the_median_total_leaves_out_empty_cells(scpipe, backend):
    counts = counts_of(np.array([[0, 0], [4, 6], [20, 0], [10, 20]]))
    result = scpipe.run(config_for(scpipe, counts, "normalize_total"), backend=backend)
    assert_allclose(dense(result.read().X).sum(axis=1), [0, 20, 20, 20], 1e-6)


def test_empty_cells_pass_through_every_stage(scpipe, backend):
    counts = make_counts()
    counts.X = sparse.csr_matrix(counts.X.multiply(np.arange(300)[:, None] % 7 > 0))
    qc = {"qc_metrics": {"qc_vars": ["ribo"], "percent_top": [5]}}
    stages = [qc, *NORMALIZE, hvg(n_top_genes=50), "scale", {"pca": {"n_comps": 5}}]
    check_run(scpipe, counts, stages, backend=backend)


@pytest.mark.parametrize("names", ["mouse", "ensembl"])
def test_a_pattern_that_matches_no_gene(scpipe, names):
    counts = make_counts()
    if names == "mouse":
        counts.var.index, remedy = counts.var.pop("symbol").to_numpy(), "mt-"
    else:
        counts.var["symbol"], remedy = counts.var.index, "symbol"
        counts.var.index = [f"ENSG{number:011}" for number in range(200)]
    warnings = check_run(scpipe, counts, [QC]).warnings
    assert "^MT-" in warnings
    assert remedy in warnings or "(?i)" in warnings
    reliant = {"filter_cells": {"where": ["pct_counts_mt < 5"]}}
    scpipe.refuses(config_for(scpipe, counts, QC, reliant), "^MT-", "pct_counts_mt")


def test_percent_top_above_the_number_of_genes(scpipe):
    stage = {"qc_metrics": {"percent_top": [50, 201]}}
    scpipe.refuses(config_for(scpipe, make_counts(), stage), "percent_top", "201", "200")


@pytest.mark.parametrize("home", ["raw", "layers/counts"])
def test_values_that_are_not_counts(scpipe, backend, home):
    adata = make_counts().to_anndata()
    if home == "raw":
        adata.raw = adata.copy()
    else:
        adata.layers["counts"] = adata.X.copy()
    source = scpipe.folder / "in.h5ad"
    sc.pp.normalize_total(adata)
    logged = sc.pp.log1p(adata.X)
    for values, word in ((logged, "logged"), (sc.pp.scale(logged.toarray()), "negative")):
        adata.X = values
        adata.write_h5ad(source)
        scpipe.refuses({"input": source, "stages": ["log1p"]}, "log1p", word, backend=backend)
        result = scpipe.run(
            {"input": source, "stages": ["normalize_total", "log1p"]}, backend=backend
        )
        assert f"reads counts from {home}" in result.log
        np.testing.assert_allclose(result.read().X.toarray(), logged.toarray(), rtol=1e-5)


def test_counts_raise_no_warning(scpipe, counts_file):
    stages = [QC, *NORMALIZE, hvg(n_top_genes=50), "scale", "pca", "kmeans"]
    assert not scpipe.run({"input": counts_file, "stages": stages}).warnings


@pytest.mark.parametrize("stage", ["log1p", "normalize_total"])
def test_centred_values_are_not_logged_or_normalized(scpipe, counts_file, stage):
    scpipe.refuses({"input": counts_file, "stages": ["scale", stage]}, stage, "scale")


@pytest.mark.parametrize("before", [[], ["normalize_total"]])
def test_flavor_seurat_needs_logged_values(scpipe, counts_file, before):
    scpipe.refuses({"input": counts_file, "stages": [*before, "hvg"]}, "log1p")


def test_flavor_seurat_takes_values_that_were_logged_before(scpipe):
    counts = make_counts()
    counts.X = counts.X.log1p()
    check_run(scpipe, counts, [hvg(n_top_genes=50)])


def test_flavor_cell_ranger_with_many_empty_genes(scpipe):
    counts = with_columns(make_counts(), dict.fromkeys(range(0, 200, 2), 0))
    stages = [*NORMALIZE, hvg(flavor="cell_ranger", n_top_genes=20)]
    scpipe.refuses(config_for(scpipe, counts, *stages), "filter_genes")
    check_run(scpipe, counts, [{"filter_genes": {"min_cells": 1}}, *stages])


@pytest.mark.parametrize("n_top_genes", [190, 5000])
def test_more_top_genes_than_have_a_dispersion(scpipe, backend, n_top_genes):
    counts = with_columns(make_counts(), dict.fromkeys(range(40), 0))
    result = check_run(scpipe, counts, [*NORMALIZE, hvg(n_top_genes=n_top_genes)], backend=backend)
    assert result.read().var["highly_variable"].sum() == 160
    assert "160" in result.warnings


@pytest.mark.parametrize("flavor", ["seurat", "cell_ranger", "seurat_v3"])
@pytest.mark.parametrize("size", [1, 2, 20])
def test_a_tiny_batch(scpipe, flavor, size):
    counts = make_counts()
    counts.obs["batch"] = pd.Categorical(["tiny"] * size + ["rest"] * (300 - size))
    stages = [*NORMALIZE, hvg(flavor=flavor, n_top_genes=50, batch_key="batch")]
    config = config_for(scpipe, counts, *stages)
    if size == 1 or (flavor, size) == ("cell_ranger", 2):
        scpipe.refuses(config, "batch 'tiny'")
        return
    var = scpipe.run(config).read().var
    chosen = var[var["highly_variable"]]
    assert len(chosen) == 50
    assert np.isfinite(chosen["variances_norm" if "v3" in flavor else "dispersions_norm"]).all()
    if size == 20:
        expected = Replay(counts, stages).adata.var["highly_variable"]
        assert expected[chosen.index].sum() >= 48  # genes with few counts tie


@pytest.mark.parametrize("kind", ["integer", "text", "unused category"])
def test_a_batch_key_of_any_kind(scpipe, kind):
    counts = make_counts()
    stages = [*NORMALIZE, hvg(n_top_genes=50, batch_key="batch")]
    expected = Replay(counts, stages).adata.var
    batch = counts.obs["batch"]
    counts.obs["batch"] = {
        "integer": batch.cat.codes * 10,
        "text": batch.astype(str),
        "unused category": batch.cat.add_categories("absent"),
    }[kind]
    var = scpipe.run(config_for(scpipe, counts, *stages)).read().var
    assert var["highly_variable"].equals(expected["highly_variable"])
    assert_allclose(var["means"], expected["means"], 1e-5)


def test_a_loess_of_too_few_different_means(scpipe):
    counts = counts_of(np.eye(60, dtype=np.float32))
    config = config_for(scpipe, counts, hvg(flavor="seurat_v3", n_top_genes=5))
    scpipe.refuses(config, "raise span")


@pytest.mark.parametrize("logged", [[], ["log1p"]])
def test_constant_genes_are_scaled_to_zero(scpipe, backend, logged):
    counts = with_columns(make_counts(), {3: 0, 4: 7.3})
    config = config_for(scpipe, counts, *logged, "scale", {"pca": {"n_comps": 5}})
    adata = scpipe.run(config, backend=backend).read()
    assert not adata.X[:, 3:5].any()
    assert_allclose(adata.var["std"].iloc[3:5], 1)
    assert np.isfinite(adata.obsm["X_pca"]).all()
    assert_allclose(adata.varm["PCs"][3:5], 0, atol=1e-7)


def test_n_comps_for_40_cells(scpipe, backend):
    counts = make_counts(40)
    result = check_run(scpipe, counts, [*NORMALIZE, "pca"], backend=backend)
    assert result.read().obsm["X_pca"].shape == (40, 39)
    scpipe.refuses(config_for(scpipe, counts, {"pca": {"n_comps": 50}}), "pca", "50", "40")


def test_more_clusters_than_cells(scpipe):
    config = config_for(scpipe, make_counts(40), "pca", {"kmeans": {"n_clusters": 41}})
    scpipe.refuses(config, "kmeans", "41", "40")


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("stage", "count"),
    [
        ({"filter_cells": {"min_genes": 9999}}, 800),
        ({"filter_cells": {"where": ["age > 200"]}}, 800),
        ({"filter_genes": {"min_cells": 9999}}, 500),
    ],
)
def test_a_filter_that_leaves_nothing(scpipe, counts_file, stage, count, ranks):
    result = scpipe.refuses({"input": counts_file, "stages": [stage, "scale"]}, ranks=ranks)
    (error,) = [line for line in result.log.splitlines() if "error" in line]
    assert next(iter(stage)) in error
    assert str(count) in error
    assert not result.output.exists()


def test_qc_vars_wait_for_a_column_of_the_stage_before(scpipe, counts_file):
    common = {"common": {"column": "n_cells_by_counts", "match": r"^7\d\d$"}}
    stages = ["qc_metrics", {"qc_metrics": {"qc_vars": common}}]
    var = scpipe.run({"input": counts_file, "stages": stages}).read().var
    assert var["common"].any()
    assert list(var["common"]) == list(var["n_cells_by_counts"].between(700, 799))


def test_tied_eigenvalues(scpipe, tmp_path, backend):
    source = counts_of(np.eye(40, dtype="f4")).write(tmp_path / "eye.h5ad")
    config = {"input": source, "stages": [{"pca": {"n_comps": 2}}]}
    adata = scpipe.run(config, backend=backend).read()
    np.testing.assert_allclose(adata.uns["pca"]["variance"], 1 / 39)
    np.testing.assert_allclose(adata.varm["PCs"].T @ adata.varm["PCs"], np.eye(2), atol=1e-6)

    twins = make_counts(315, 5).to_anndata()
    points = np.random.default_rng(0).normal(size=(315, 10))
    twins.obsm["X_pca"] = np.where(np.arange(315)[:, None] < 300, points, 30).astype("f4")
    twins.write_h5ad(tmp_path / "twins.h5ad")
    config = {"input": "twins.h5ad", "stages": ["neighbors", "umap"]}
    assert np.isfinite(scpipe.run(config, backend=backend).read().obsm["X_umap"]).all()


def test_tied_eigenvalues_among_many_genes(scpipe, tmp_path, backend):
    source = counts_of(sparse.identity(4200, dtype="f4")).write(tmp_path / "eye.h5ad")
    config = {"input": source, "output": {"x": "none"}, "stages": [{"pca": {"n_comps": 3}}]}
    adata = scpipe.run(config, backend=backend).read()
    np.testing.assert_allclose(adata.uns["pca"]["variance"], 1 / 4199, rtol=1e-5)
