"""Results that others published, from R and from scanpy's tutorial."""

import runpy

import anndata
import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose
from support.pipelines import NORMALIZE, hvg

PBMC3K_FILTERS = [
    {"filter_cells": {"min_genes": 200}},
    {"filter_genes": {"min_cells": 3}},
]


def var_after(scpipe, backend, source, stages):
    config = {"input": source, "output": {"x": "none"}, "stages": stages}
    return scpipe.run(config, backend=backend).read().var


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("seurat_hvg", {}),
        ("cell_ranger_hvg", {"flavor": "cell_ranger", "n_top_genes": 100}),
    ],
)
def test_dispersions_match_r(scpipe, backend, shared_data, table, options):
    # The tables were made by normalising the logged values once more.
    path = shared_data / "10x_pbmc68k_reduced.h5ad"
    source = {"paths": path, "matrix": "raw", "values": "counts"}
    var = var_after(scpipe, backend, source, [*NORMALIZE, hvg(**options)])
    expected = pd.read_csv(shared_data / "expected" / f"{table}.csv", index_col=0)
    assert list(var["highly_variable"]) == list(expected["highly_variable"])
    for column in ("means", "dispersions", "dispersions_norm"):
        assert_allclose(var[column], expected[column], 2e-5, 2e-5, err_msg=column)


def test_seurat_v3_matches_r(scpipe, backend, shared_data):
    stages = [*PBMC3K_FILTERS, hvg(flavor="seurat_v3")]
    var = var_after(scpipe, backend, shared_data / "pbmc3k.h5ad", stages)
    expected = pd.read_csv(shared_data / "expected" / "seurat_hvg_v3.csv.gz")
    assert var["highly_variable"].sum() == 2000
    assert_allclose(var["means"], expected["mean"], 2e-5)
    assert_allclose(var["variances"], expected["variance"], 2e-5)
    assert_allclose(var["variances_norm"], expected["variance.standardized"], 2e-5)


def test_seurat_v3_paper_by_batch_matches_r(scpipe, backend, shared_data, tmp_path):
    adata = anndata.read_h5ad(shared_data / "pbmc3k.h5ad")
    adata.obs["part"] = pd.Categorical(np.minimum(np.arange(2700) // 500, 4))
    adata.write_h5ad(tmp_path / "in.h5ad")
    stages = [
        *PBMC3K_FILTERS,
        hvg(flavor="seurat_v3_paper", batch_key="part", subset=True),
    ]
    var = var_after(scpipe, backend, tmp_path / "in.h5ad", stages)
    expected = pd.read_csv(shared_data / "expected" / "seurat_hvg_v3_batch.csv")["x"]
    assert len(var) == 2000
    assert var.index.isin(expected).sum() >= 1990


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("regressed", [False, True], ids=["plain", "regressed"])
def test_the_pbmc3k_tutorial_passes_the_independent_check(scpipe, backend, shared_data, regressed):
    config = shared_data.parent / "configs" / "pbmc3k.yaml"
    if regressed:
        settings = yaml.safe_load(config.read_text()) | {"input": shared_data / "pbmc3k.h5ad"}
        stages = settings["stages"]
        scale = next(place for place, stage in enumerate(stages) if "scale" in stage)
        stages.insert(scale, {"regress_out": {"keys": ["total_counts", "pct_counts_mt"]}})
        config = scpipe.write_config(settings)
    result = scpipe.run(config, "--output", "out.h5ad", backend=backend, ranks=2)
    assert result.read().shape == (2638, 1838)
    check = runpy.run_path(str(shared_data.parent / "tools" / "check.py"))["check"]
    assert check(config, output=result.output) == []
