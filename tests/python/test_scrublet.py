"""scrublet against scanpy's."""

import re

import anndata
import h5py
import matplotlib
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from skimage.filters import threshold_minimum
from sklearn.metrics import roc_auc_score
from support.counts import counts_of, make_counts
from support.h5ad import assert_identical
from support.launch import Scpipe
from support.pipelines import NORMALIZE

matplotlib.use("Agg")


def with_doublets(matrix, count):
    """The first cells, and `count` doublets made of the last ones, which obs marks as `planted`."""
    singlets = matrix.shape[0] - 2 * count
    doublets = matrix[singlets : singlets + count] + matrix[singlets + count :]
    counts = counts_of(sparse.vstack([matrix[:singlets], doublets]).astype(np.float32))
    counts.obs["planted"] = np.arange(singlets + count) >= singlets
    return counts


def run(scpipe, counts, *stages, resources=None, **launch):
    config = {"input": counts.write(scpipe.folder / "in.h5ad"), "stages": stages}
    return scpipe.run(config | {"resources": resources or {}}, **launch)


def auc(adata):
    return roc_auc_score(adata.obs["planted"], adata.obs["doublet_score"])


def scanpys(counts, **options):
    adata = counts.to_anndata()
    sc.pp.scrublet(adata, use_approx_neighbors=False, **options)
    return adata


def lend_parents(monkeypatch, ours):
    """Has scanpy simulate its doublets from the same pairs of cells."""
    pairs = ours.uns["scrublet"]["doublet_parents"]
    monkeypatch.setattr("scanpy.preprocessing._scrublet.core.sample_comb", lambda *_, **__: pairs)
    # It counts a doublet among its own neighbours only if no two points coincide.
    monkeypatch.setattr("scanpy.neighbors._common._has_self_column", lambda *_: True)


@pytest.fixture(scope="module")
def counts():
    counts = with_doublets(make_counts(960, 600, clusters=6, depth=1.5).X, 60)
    counts.obs["sample"] = pd.Categorical(np.array(["a", "b", "a"])[np.arange(900) % 3])
    return counts


@pytest.fixture(scope="module")
def batched(tmp_path_factory, counts, backend):
    scpipe = Scpipe(tmp_path_factory.mktemp("batched"))
    return run(scpipe, counts, {"scrublet": {"batch_key": "sample"}}, backend=backend).read()


def test_its_auc_on_real_cells_is_scanpys(scpipe, shared_data, backend):
    with h5py.File(shared_data / "pbmc_facs.h5ad") as file:
        matrix = anndata.io.read_elem(file["X"])
    counts = with_doublets(
        matrix[np.random.default_rng(0).permutation(matrix.shape[0])[:2200]], 200
    )
    ours = run(scpipe, counts, "scrublet", backend=backend).read()
    assert auc(ours) > 0.8
    assert auc(ours) == pytest.approx(auc(scanpys(counts)), abs=0.02)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"log_transform": True, "n_neighbors": 8, "expected_doublet_rate": 0.1, "random_state": 4},
        {"mean_center": False, "sim_doublet_ratio": 1.5, "knn_dist_metric": "cosine"},
        {"normalize_variance": False, "n_prin_comps": 10, "threshold": 0.2},
    ],
)
def test_with_the_same_parents_the_scores_are_scanpys(
    scpipe, counts, backend, monkeypatch, options
):
    counts = counts.rows(slice(None))
    counts.X = sparse.csr_matrix(counts.X.multiply(np.arange(900)[:, None] != 5))  # an empty cell
    counts.X.eliminate_zeros()
    result = run(scpipe, counts, {"scrublet": options}, backend=backend)
    assert "1 cells have fewer than 3 genes" in result.warnings
    ours = result.read()
    entry = ours.uns["scrublet"]
    lend_parents(monkeypatch, ours)
    theirs = scanpys(counts, **options)
    expected = theirs.uns["scrublet"]
    assert entry.keys() == expected.keys() and entry["parameters"] == expected["parameters"]
    for found, wanted in [
        (ours.obs["doublet_score"], theirs.obs["doublet_score"]),
        (entry["doublet_scores_sim"], expected["doublet_scores_sim"]),
    ]:  # a cell and the doublet of it with itself tie, and scanpy takes either
        assert np.isclose(found, wanted, rtol=1e-9, equal_nan=True).mean() > 0.99
    threshold = options.get("threshold") or threshold_minimum(entry["doublet_scores_sim"])
    assert entry["threshold"] == pytest.approx(threshold)
    assert ours.obs["predicted_doublet"].equals(ours.obs["doublet_score"] > entry["threshold"])


@pytest.mark.parametrize("cells", [500, 2500])
def test_the_iterated_components_give_scanpys_scores(scpipe, backend, monkeypatch, cells):
    """With this many genes, few cells are multiplied as they are, and many by their covariance."""
    counts = with_doublets(make_counts(cells, 3000, clusters=6, depth=1.5).X, cells // 20)
    ours = run(scpipe, counts, "scrublet", backend=backend).read()
    lend_parents(monkeypatch, ours)
    theirs = scanpys(counts)
    assert np.isclose(ours.obs["doublet_score"], theirs.obs["doublet_score"]).mean() > 0.99


@pytest.mark.parametrize("rate", [0.1, 0.6])
def test_subsampled_doublets_score_as_scanpys(scpipe, counts, backend, monkeypatch, rate):
    options = {"synthetic_doublet_umi_subsampling": rate}
    stage = {"scrublet": options | {"use_approx_neighbors": True}}
    ours = run(scpipe, counts, stage, backend=backend).read()
    lend_parents(monkeypatch, ours)
    theirs = scanpys(counts, **options)
    means = [data.uns["scrublet"]["doublet_scores_sim"].mean() for data in (ours, theirs)]
    assert means[0] == pytest.approx(means[1], rel=0.1)


def test_each_sample_is_scored_as_if_alone(scpipe, counts, batched, backend):
    assert batched.uns["scrublet"]["batched_by"] == "sample"
    for name in ("a", "b"):
        cells = (counts.obs["sample"] == name).to_numpy()
        alone = run(scpipe, counts.rows(cells), "scrublet", backend=backend).read()
        assert alone.obs["doublet_score"].equals(batched.obs["doublet_score"][cells])
        np.testing.assert_equal(alone.uns["scrublet"], batched.uns["scrublet"]["batches"][name])
    assert sc.pl.scrublet_score_distribution(batched, show=False).shape == (2, 2)


def test_it_reads_the_counts_wherever_it_stands_and_filters_can_follow(
    scpipe, counts, batched, backend
):
    stages = [
        *NORMALIZE,
        {"highly_variable_genes": {"n_top_genes": 100, "subset": True}},
        "scale",
        {"scrublet": {"batch_key": "sample"}},
        {"filter_cells": {"where": ["predicted_doublet == False", "doublet_score > 0.01"]}},
        {"pca": {"n_comps": 5}},
    ]
    obs = run(scpipe, counts, *stages, backend=backend).read().obs
    expected = batched.obs.query("~predicted_doublet and doublet_score > 0.01")
    assert batched.obs["predicted_doublet"].any()
    assert obs["doublet_score"].equals(expected["doublet_score"])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of the empty histograms
def test_tiny_and_unnamed_samples_are_kept_without_scores(scpipe, counts, backend):
    counts = counts.rows(slice(None))
    names = ["one"] + ["few"] * 30 + [None] * 9 + ["just"] * 31 + ["rest"] * 829
    counts.obs["sample"] = pd.Categorical(names, ["one", "few", "just", "rest", "unused"])
    result = run(scpipe, counts, {"scrublet": {"batch_key": "sample"}}, backend=backend)
    assert "2 samples ('one', 'few')" in result.warnings
    assert "9 cells have no value in 'sample'" in result.warnings
    adata = result.read()
    assert list(adata.obs["doublet_score"].isna()) == [True] * 40 + [False] * 860
    assert not adata.obs["predicted_doublet"][:40].any()
    assert set(adata.uns["scrublet"]["batches"]) == {"one", "few", "just", "rest"}
    sc.pl.scrublet_score_distribution(adata, show=False)


def test_without_a_threshold_no_cell_is_called(scpipe, counts, backend):
    result = run(scpipe, counts, {"scrublet": {"n_neighbors": 900}}, backend=backend)
    assert "no threshold was found" in result.warnings
    adata = result.read()
    assert "threshold" not in adata.uns["scrublet"] and not adata.obs["predicted_doublet"].any()


def test_what_it_refuses(scpipe, counts):
    assert "did you mean 'sample'" in (
        run(scpipe, counts, {"scrublet": {"batch_key": "sampel"}}, status=2).log
    )
    assert "some negative" in run(scpipe, counts_of(-counts.X), "scrublet", status=2).log


def test_the_bits_do_not_depend_on_the_launch(scpipe, tmp_path, backend):
    matrix = make_counts(4000, 400, depth=1.5).X
    matrix.resize(
        4000, 100_000
    )  # so that the samples' tables of genes don't all fit the least memory
    counts = counts_of(matrix)
    row = np.arange(4000)
    counts.obs = counts.obs.assign(row=row, sample=row // 100 * 2 + row % 2)
    config = {
        "input": counts.write(tmp_path / "in.h5ad"),
        "stages": [
            {"filter_cells": {"where": ["row >= 1500"]}},  # a rank of three keeps no cell
            {"scrublet": {"batch_key": "sample", "synthetic_doublet_umi_subsampling": 0.9}},
        ],
    }
    alone = scpipe.run(config | {"resources": {"threads": 1}}, backend=backend)
    assert "of 2,500 cells are predicted" in alone.log

    refusal = scpipe.refuses(
        config | {"resources": {"host_memory": "1MB"}}, backend=backend, ranks=3
    )
    resources = {"threads": 2, "host_memory": re.search(r"at least (\d+MB)", refusal.log)[1]}
    tight = scpipe.run(
        config | {"resources": resources}, "--log-level", "debug", backend=backend, ranks=3
    )
    assert tight.log.count("choosing the genes") > 1 and tight.log.count("sending") > 1
    assert_identical(alone.output, tight.output)


def test_tiny_samples_dont_lose_their_singlets(scpipe):
    counts = make_counts(1200, 1000, depth=1)
    counts.obs["well"] = pd.Categorical(np.arange(1200) % 12).rename_categories(str)
    got = run(scpipe, counts, {"scrublet": {"batch_key": "well"}}).read()
    raised = 0
    for well, entry in got.uns["scrublet"]["batches"].items():
        called = got.obs["predicted_doublet"][got.obs["well"] == well].mean()
        assert called <= 0.1 or entry["threshold"] >= 0.25
        raised += entry.get("threshold") == 0.25
    assert raised > 0
