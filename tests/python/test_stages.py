"""Each stage's options, and unusual orders of stages, against scanpy."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.counts import make_counts
from support.oracle import Replay, check_run, sc
from support.pipelines import NORMALIZE, QC, hvg

COUNTS = make_counts(400, 500, seed=1)

SELECT = [*NORMALIZE, hvg(n_top_genes=100, subset=True)]
PCA = {"pca": {"n_comps": 8}}


def qc(**options):
    return {"qc_metrics": options}


def cells(**options):
    return {"filter_cells": options}


def genes(**options):
    return {"filter_genes": options}


OPTIONS = {
    "no stages": [],
    "qc": ["qc_metrics"],
    "qc alias and id": [{"calculate_qc_metrics": {"id": "first", "percent_top": [500, 1, 20]}}],
    "qc patterns": [qc(qc_vars={"mt": "(?i)^mt-", "other": r"^G(?!1)\d+5$"})],
    "qc pattern on a column": [qc(qc_vars={"mt": {"column": "symbol", "match": "^mt-"}})],
    "qc boolean column": [qc(qc_vars=["ribo"], log1p=False)],
    "qc names": [qc(expr_type="umis", var_type="features", percent_top=[10], qc_vars=["ribo"])],
    "cells min_counts": [cells(min_counts=1200)],
    "cells max_counts": [cells(max_counts=1200)],
    "cells min_genes": [cells(min_genes=250)],
    "cells max_genes": [cells(max_genes=250)],
    "cells all bounds": [cells(min_counts=900, max_counts=2500, min_genes=230, max_genes=290)],
    "cells where": [cells(where=["age < 60", "batch in ['a', 'c']", "cell_type != 'type 1'"])],
    "cells where nothing": [cells(where=[])],
    "cells where on own column": [cells(min_counts=900, where=["n_counts < 2000"])],
    "genes min_counts": [genes(min_counts=300)],
    "genes max_counts": [genes(max_counts=300)],
    "genes min_cells": [genes(min_cells=100)],
    "genes max_cells": [genes(max_cells=100)],
    "genes where": [QC, genes(where=["mt == False", "mean_counts > 0.2"])],
    "normalize to the median": ["normalize_total"],
    "normalize odd median": [
        cells(where=["age != 33"]),
        {"normalize_total": {"key_added": "f"}},
    ],
    "normalize excluding": [{"normalize_total": {"exclude_highly_expressed": True}}],
    "normalize max_fraction": [
        {
            "normalize_total": {
                "target_sum": 1,
                "exclude_highly_expressed": True,
                "max_fraction": 0.03,
            }
        }
    ],
    "log1p base": [{"log1p": {"base": 10}}],
    "hvg cut-offs": ["normalize_total", "log1p", "hvg"],
    "hvg base": [
        "normalize_total",
        {"log1p": {"base": 2}},
        hvg(n_top_genes=50, n_bins=7),
    ],
    "hvg seurat by batch": [*NORMALIZE, hvg(n_top_genes=80, batch_key="batch")],
    "hvg cut-offs by batch": [
        "normalize_total",
        "log1p",
        hvg(batch_key="batch", subset=True),
    ],
    "hvg cell_ranger": [*NORMALIZE, hvg(flavor="cell_ranger", n_top_genes=80)],
    "hvg cell_ranger cut-offs": [*NORMALIZE, hvg(flavor="cell_ranger", min_disp=1)],
    "hvg seurat_v3": [hvg(flavor="seurat_v3", n_top_genes=80)],
    "hvg seurat_v3 by batch": [
        genes(min_cells=200),  # rare genes tie, and scanpy ranks ties in no fixed order
        hvg(flavor="seurat_v3", n_top_genes=80, batch_key="cell_type"),
    ],
    "hvg seurat_v3_paper": [hvg(flavor="seurat_v3_paper", n_top_genes=80, span=1, subset=True)],
    "hvg without unexpressed genes": [
        cells(where=["age < 24"]),
        *NORMALIZE,
        hvg(n_top_genes=50, filter_unexpressed_genes=True, check_values=False),
    ],
    "kmeans on the matrix": [*SELECT, {"kmeans": {"n_clusters": 4, "use_rep": "X"}}],
    "scale": [*NORMALIZE, "scale"],
    "scale clips both sides": [*NORMALIZE, {"scale": {"max_value": 0.5}}],
    "scale uncentred": [*NORMALIZE, {"scale": {"zero_center": False}}],
    "pca default": [*SELECT, "scale", "pca"],
    "pca on marked genes": [*NORMALIZE, hvg(n_top_genes=100), "scale", PCA],
    "pca on a var column": [*NORMALIZE, {"pca": {"n_comps": 5, "mask_var": "ribo"}}],
    "pca past the marked genes": [
        *NORMALIZE,
        hvg(n_top_genes=100),
        {"pca": {"n_comps": 5, "use_highly_variable": False, "svd_solver": "arpack"}},
    ],
    "pca uncentred after scale": [
        *SELECT,
        {"scale": {"max_value": 1}},
        {"pca": {"n_comps": 5, "zero_center": False, "random_state": 3}},
    ],
}

ORDERS = {
    "qc after log1p": [*NORMALIZE, qc(qc_vars={"mt": "^MT-"}, percent_top=[20])],
    "qc after scale": [*NORMALIZE, {"scale": {"max_value": 2}}, qc(log1p=False)],
    "qc after uncentred scale": [
        {"scale": {"zero_center": False}},
        qc(percent_top=[20]),
    ],
    "qc again after filters": [QC, genes(min_cells=150), cells(min_genes=190), QC],
    "filters in turn": [cells(min_genes=210), genes(min_cells=20)] * 2,
    "filters on logged values": [
        *NORMALIZE,
        cells(min_counts=1200),
        genes(max_counts=900),
    ],
    "qc and filters after subset": [
        *NORMALIZE,
        hvg(n_top_genes=60, subset=True),
        qc(qc_vars={"mt": "^MT-"}),
        cells(min_genes=210),
    ],
    "qc of the present values": [*NORMALIZE, "scale", qc(log1p=False, expr_type="scaled")],
    "filters on scaled values": [
        *NORMALIZE,
        "scale",
        cells(min_genes=190),
        genes(min_cells=60),
    ],
    "filter between normalize and log1p": [
        "normalize_total",
        genes(min_cells=100),
        "log1p",
    ],
    "log1p without normalize": ["log1p", hvg(n_top_genes=60), "scale", PCA],
    "normalize twice": ["normalize_total", genes(max_cells=350), *NORMALIZE],
    "normalize after log1p": ["log1p", "normalize_total", "scale"],
    "normalize after subset": [
        hvg(flavor="seurat_v3", n_top_genes=90, subset=True),
        *NORMALIZE,
        PCA,
    ],
    "log1p after uncentred scale": [
        {"scale": {"zero_center": False, "max_value": 5}},
        *NORMALIZE,
    ],
    "scale counts": [{"scale": {"max_value": 6}}, PCA],
    "scale twice": [
        *SELECT,
        {"scale": {"max_value": 1.5}},
        {"scale": {"max_value": 2}},
        PCA,
    ],
    "scale around a filter": [
        *NORMALIZE,
        "scale",
        cells(where=["age > 40"]),
        "scale",
        PCA,
    ],
    "filter between scale and pca": [
        *SELECT,
        "scale",
        cells(where=["batch == 'a'"]),
        PCA,
    ],
    "hvg twice": [
        *NORMALIZE,
        hvg(n_top_genes=200, subset=True),
        hvg(n_top_genes=50, n_bins=5),
        PCA,
    ],
    "hvg of two flavors": [
        *NORMALIZE,
        hvg(n_top_genes=80),
        hvg(flavor="seurat_v3", n_top_genes=60),
    ],
    "seurat_v3 after scale": [
        *NORMALIZE,
        "scale",
        hvg(flavor="seurat_v3", n_top_genes=60),
        PCA,
    ],
    "genes filtered after hvg": [
        *NORMALIZE,
        hvg(n_top_genes=100),
        genes(min_cells=150),
        PCA,
    ],
    "genes filtered by hvg's column": [
        *NORMALIZE,
        hvg(n_top_genes=100),
        genes(where=["highly_variable == True"]),
    ],
    "pca on counts": [PCA],
    "pca without scale": [*SELECT, PCA, {"kmeans": {"n_clusters": 4}}],
    "cells filtered after pca": [
        *SELECT,
        PCA,
        cells(where=["age > 40"]),
        {"kmeans": {"n_clusters": 3}},
    ],
    "genes filtered after pca": [*NORMALIZE, PCA, genes(min_cells=150)],
    "cells filtered after kmeans": [
        *SELECT,
        PCA,
        "kmeans",
        cells(min_counts=100, where=["age < 50"]),
    ],
    "pca twice": [
        *SELECT,
        {"pca": {"n_comps": 3, "key_added": "early"}},
        "scale",
        "pca",
        PCA,
    ],
    "scale after pca": [*SELECT, PCA, "scale", "kmeans"],
    "kmeans twice": [
        *SELECT,
        PCA,
        "kmeans",
        {"kmeans": {"n_clusters": 3, "key_added": "coarse"}},
    ],
}


@pytest.mark.parametrize("name", OPTIONS)
def test_option(scpipe, backend, name):
    check_run(scpipe, COUNTS, OPTIONS[name], backend=backend)


@pytest.mark.parametrize("name", ORDERS)
def test_order(scpipe, backend, name):
    check_run(scpipe, COUNTS, ORDERS[name], backend=backend)


@pytest.mark.parametrize("flavor", ["seurat", "seurat_v3", "pearson_residuals"])
def test_more_batches_than_are_rated_at_once(scpipe, backend, flavor):
    """Genes that a filter drops still take room, and leave that of 21 batches."""
    counts = make_counts(1500, 300, seed=2)
    counts.obs["well"] = pd.Categorical(np.arange(1500) // 60 * 2 + np.arange(1500) % 2)
    padded = counts.rows(slice(None))
    padded.X.resize(1500, 200_000)
    padded.var = pd.DataFrame(index=[*counts.var.index, *map(str, range(300, 200_000))])
    stages = [genes(min_cells=1), *NORMALIZE, hvg(flavor=flavor, n_top_genes=60, batch_key="well")]
    configs = [
        {"input": each.write(scpipe.folder / f"{name}.h5ad"), "stages": stages}
        for name, each in (("narrow", counts), ("wide", padded))
    ]
    at_once = scpipe.run(configs[0], backend=backend).read().var
    in_waves = scpipe.run(configs[1], backend=backend, ranks=2).read().var
    assert in_waves["highly_variable"].sum() == 60
    pd.testing.assert_frame_equal(in_waves, at_once[in_waves.columns], rtol=1e-9)


def test_pipeline_on_two_ranks(scpipe, pipeline, backend):
    output = scpipe.run(pipeline, backend=backend, ranks=2).read()
    replay = Replay(sc.read_h5ad(pipeline["input"]), pipeline["stages"])
    replay.assert_matches(output, **pipeline["output"])


@pytest.mark.parametrize("x", ["final", "unscaled", "counts", "none"])
@pytest.mark.parametrize("keep_counts", [False, True])
def test_what_x_holds(scpipe, backend, x, keep_counts):
    stages = [cells(min_genes=230), *SELECT, "scale", cells(where=["age > 30"])]
    output = {"x": x, "keep_counts": keep_counts}
    result = check_run(scpipe, COUNTS, stages, output, backend=backend)
    assert sparse.issparse(result.read().X) == (x in ("unscaled", "counts"))


def test_components_have_scanpys_signs(scpipe, backend):
    stages = [*SELECT, "scale", PCA]
    found = check_run(scpipe, COUNTS, stages, backend=backend).read().varm["PCs"]
    assert ((found * Replay(COUNTS, stages).adata.varm["PCs"]).sum(axis=0) > 0.99).all()


def test_the_oracle_notices_a_wrong_result(scpipe):
    stages = [QC, *SELECT, "scale", PCA, {"kmeans": {"n_clusters": 4}}]
    result, replay = check_run(scpipe, COUNTS, stages), Replay(COUNTS, stages)

    def nudge(values):
        values[0] += 0.01 + 0.01 * np.abs(values[0])

    for spoil in (
        lambda adata: nudge(adata.X),
        lambda adata: nudge(adata.obsm["X_pca"]),
        lambda adata: nudge(adata.varm["PCs"]),
        lambda adata: nudge(adata.uns["pca"]["variance"]),
        lambda adata: adata.var.update(adata.var["means"] * 1.001),
        lambda adata: adata.obs.pop("pct_counts_mt"),
        lambda adata: adata.obs.update(adata.obs["kmeans"][::-1].set_axis(adata.obs_names)),
    ):
        output = result.read()
        spoil(output)
        with pytest.raises(AssertionError):
            replay.assert_matches(output)
