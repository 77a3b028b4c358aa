"""aggregate against sc.get.aggregate."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.counts import counts_of, make_counts
from support.oracle import Replay, sc
from support.pipelines import NORMALIZE, QC, hvg

ALL = ["sum", "mean", "var", "count_nonzero"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def aggregate(by="batch", **options):
    return {"aggregate": {"by": by, "path": "out/bulk.h5ad", **options}}


def run(scpipe, counts, stages, backend="cpu", output="none"):
    config = {"input": counts.write(scpipe.folder / "in.h5ad"), "output": output, "stages": stages}
    result = scpipe.run(config, backend=backend)
    return result, anndata.read_h5ad(scpipe.folder / "out/bulk.h5ad")


def layer_names(adata):
    return set(adata.layers) - {None}


def assert_matches(bulk, expected):
    assert list(bulk.obs_names) == list(expected.obs_names)
    assert list(bulk.var_names) == list(expected.var_names)
    assert bulk.obs.to_dict("list") == expected.obs.to_dict("list")
    assert list(map(str, bulk.obs.dtypes)) == list(map(str, expected.obs.dtypes))
    assert set(bulk.var) == set(expected.var)
    assert layer_names(bulk) == layer_names(expected)
    for name in layer_names(bulk):
        assert bulk.layers[name].dtype == (np.int64 if name == "count_nonzero" else np.float64)
        assert_allclose(bulk.layers[name], expected.layers[name], 1e-9, 1e-10, err_msg=name)


def make_cohort():
    counts = make_counts(700, 120)
    obs = counts.obs
    obs["batch"] = obs["batch"].cat.set_categories(["c", "unused", "a", "b"])
    obs["donor"] = [f"d{number % 11}" for number in range(700)]
    obs["dose"] = np.where(obs["age"] > 70, np.nan, obs["age"] // 20 * 4.5)
    obs["old"] = obs["age"] > 50
    obs["chosen"] = obs["old"] & (obs["batch"] != "a")
    obs["label"] = pd.Categorical(["alone", None, *["rest"] * 698])
    obs["study"] = pd.Categorical(["one"] * 700)
    return counts


@pytest.mark.parametrize(
    "options",
    [
        {"by": ["batch", "cell_type"], "func": ALL},
        {"by": ["donor", "dose", "old"], "func": ["var"], "dof": 0},
        {"by": "study", "func": "count_nonzero"},
        {"by": "label", "func": ALL},
        {"by": "batch", "func": ["sum", "mean"], "mask": "chosen"},
    ],
    ids=lambda options: str(options["by"]),
)
def test_matches_scanpy(scpipe, backend, options):
    counts = make_cohort()
    result, bulk = run(scpipe, counts, [aggregate(**options)], backend)
    assert_matches(bulk, sc.get.aggregate(Replay(counts, []).adata, **options))
    assert (bulk.X is None) == ("sum" not in options["func"])
    if options["by"] == "label":
        assert "leaving out 1 cell with no 'label'" in result.warnings
        assert "var is NaN for 1 group" in result.warnings


def test_shares_the_pass_of_a_filter_that_empties_groups(scpipe, backend):
    counts = make_cohort()
    before = [QC, {"filter_cells": {"min_counts": 300, "where": ["batch != 'a'"]}}]
    result, bulk = run(scpipe, counts, [*before, aggregate(["batch", "old"])], backend)
    assert "and 1 pass" in result.log
    assert_matches(bulk, sc.get.aggregate(Replay(counts, before).adata, ["batch", "old"], "sum"))
    assert list(bulk.obs["batch"].cat.categories) == ["c", "b"]


@pytest.mark.parametrize(
    ("values", "func"), [("counts", ALL), ("unscaled", ALL), ("final", ALL), ("final", ALL[:3])]
)
def test_after_subset_scale_and_clustering(scpipe, backend, values, func):
    counts = make_cohort()
    filtered = [{"filter_genes": {"min_cells": 100}}]
    narrowed = [
        *filtered,
        *NORMALIZE,
        hvg(n_top_genes=40, subset=True),
        {"scale": {"max_value": 2}},
    ]
    stages = [*narrowed, "pca", "kmeans", aggregate("kmeans", func=func, values=values)]
    result, bulk = run(scpipe, counts, stages, backend, {})
    replayed = {"counts": filtered, "unscaled": filtered + NORMALIZE, "final": narrowed}[values]
    adata = Replay(counts, replayed).adata
    adata.obs["kmeans"] = result.read().obs["kmeans"]
    assert bulk.var["highly_variable"].sum() == 40
    bulk.var = bulk.var[adata.var.columns]
    assert_matches(bulk, sc.get.aggregate(adata, "kmeans", func))


def test_an_earlier_output_gives_its_counts(scpipe, backend):
    counts = make_cohort()
    source = counts.write(scpipe.folder / "in.h5ad")
    first = scpipe.run({"input": source, "output": {"keep_counts": True}, "stages": NORMALIZE})
    scpipe.run({"input": first.output, "output": "none", "stages": [aggregate()]}, backend=backend)
    bulk = anndata.read_h5ad(scpipe.folder / "out/bulk.h5ad")
    assert_matches(bulk, sc.get.aggregate(Replay(counts, []).adata, "batch", "sum"))


def test_sums_beyond_float32_stay_whole(scpipe, backend):
    values = np.random.default_rng(0).integers(1 << 31, size=(3000, 70), dtype=np.int64)
    values[:2000] %= 65536  # some blocks have 16-bit counts
    counts = counts_of(values)
    counts.obs["batch"] = np.arange(3000) % 2
    result, bulk = run(scpipe, counts, [aggregate()], backend)
    assert_array_equal(bulk.X, [values[::2].sum(axis=0), values[1::2].sum(axis=0)])
    assert_array_equal(bulk.X, bulk.layers["sum"])
    assert not result.warnings


def test_warns_of_fractions_and_of_names_that_collide(scpipe):
    counts = counts_of(np.array([[30.5], [2]]))
    counts.obs[["left", "right"]] = [["a_b", "c"], ["a", "b_c"]]
    result, bulk = run(scpipe, counts, [aggregate(["left", "right"])])
    assert "whole counts" in result.warnings
    assert list(bulk.obs_names) == ["a_b_c", "a_b_c-1"]
    assert_array_equal(bulk.X, [[2], [30.5]])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"by": "bach"}, "did you mean 'batch'"),
        ({"by": []}, "at least one"),
        ({"by": ["batch", "batch"]}, "each once"),
        ({"by": "nothing"}, "no cell has a value for 'nothing'"),
        ({"func": "median"}, "can't be 'median'"),
        ({"mask": "age"}, "not boolean"),
        ({"path": "in.h5ad"}, "also the input"),
        ({"path": "in.h5ad/bulk.h5ad"}, "can't write"),
        ({"path": "cells.h5ad"}, "cells.h5ad"),
    ],
)
def test_mistakes_leave_earlier_files_alone(scpipe, tmp_path, options, words):
    counts = make_counts(50, 20)
    counts.obs["nothing"] = np.nan
    source = counts.write(tmp_path / "in.h5ad")
    earlier = tmp_path / "out" / "bulk.h5ad"
    earlier.parent.mkdir()
    earlier.write_text("earlier")
    config = {"input": source, "output": "cells.h5ad", "stages": [QC, aggregate(**options)]}
    log = scpipe.refuses(config, words).log
    assert "path" not in options or " cells x " not in log
    assert list(earlier.parent.iterdir()) == [earlier]
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_file_appears_only_if_the_whole_run_succeeds(scpipe, counts_file, tmp_path, ranks):
    earlier = tmp_path / "out" / "bulk.h5ad"
    earlier.parent.mkdir()
    earlier.write_text("earlier")
    config = {"input": counts_file, "stages": [aggregate(), {"filter_cells": {"min_genes": 501}}]}
    scpipe.refuses(config, "aggregate: found", "filter_cells", ranks=ranks)
    assert list(earlier.parent.iterdir()) == [earlier]
    assert earlier.read_bytes() == b"earlier"

    scpipe.run(config | {"stages": [aggregate()]}, ranks=ranks)
    assert anndata.read_h5ad(earlier).obs["n_obs_aggregated"].sum() == 800


def test_a_path_for_a_table_is_refused(scpipe, counts_file):
    scpipe.refuses({"input": counts_file, "stages": [aggregate(path="sums.csv")]}, "not a table")
