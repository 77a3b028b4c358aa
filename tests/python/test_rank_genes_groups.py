"""rank_genes_groups against scanpy."""

import re

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scanpy.tools import _rank_genes_groups
from support.counts import counts_of, make_counts
from support.h5ad import assert_identical
from support.launch import Scpipe
from support.pipelines import NORMALIZE, hvg

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::pandas.errors.PerformanceWarning"
)

FIELDS = ("scores", "pvals", "pvals_adj", "logfoldchanges")
WILCOXON = {"method": "wilcoxon"}
TIED = WILCOXON | {"tie_correct": True}
CASES = {
    "t_test": {"pts": True},
    "overestimated": {"method": "t-test_overestim_var", "corr_method": "bonferroni"},
    "t_test_reference": {"reference": "type 1", "pts": True},
    "some_groups": {"groups": ["type 3", "type 0"], "n_genes": 20, "rankby_abs": True, "pts": True},
    "wilcoxon": WILCOXON,
    "tied": TIED | {"mask_var": "ribo", "pts": True},
    "wilcoxon_reference": WILCOXON | {"reference": "type 0"},
    "tied_reference": TIED | {"reference": "type 1", "groups": ["type 2", "type 0"], "pts": True},
    "missing_labels": TIED | {"groupby": "patchy", "pts": True},
    "text_labels": {"groupby": "well"},
}


def stage(key="rank_genes_groups", **options):
    return {"rank_genes_groups": {"groupby": "cell_type", "key_added": key} | options}


def assert_matches_scanpy(adata, key, values, fields=FIELDS, **options):
    """scanpy sums in the type of X, so it gets float64."""
    theirs = anndata.AnnData(values.astype(np.float64), adata.obs.copy(), adata.var.copy())
    theirs.uns["log1p"] = adata.uns.get("log1p", {})
    listed = options.pop("n_genes", None)
    sc.tl.rank_genes_groups(theirs, **({"groupby": "cell_type"} | options))
    found, expected = adata.uns[key], theirs.uns["rank_genes_groups"]
    assert found.keys() == expected.keys()
    assert {"layer": None} | found["params"] == expected["params"]
    assert found["names"].dtype == expected["names"].dtype
    for group in expected["names"].dtype.names:
        places = pd.Index(expected["names"][group]).get_indexer(found["names"][group])
        assert len(set(places) - {-1}) == (listed or len(expected["names"]))
        order = np.abs if options.get("rankby_abs") else np.asarray
        in_order = order(expected["scores"][group][:listed])
        np.testing.assert_allclose(order(found["scores"][group]), in_order, rtol=1e-5, atol=1e-5)
        for field in fields:
            assert found[field].dtype == expected[field].dtype
            pair = found[field][group], expected[field][group][places]
            if field.startswith("pvals"):
                pair = [np.log(np.maximum(p_values, 1e-300)) for p_values in pair]
            np.testing.assert_allclose(*pair, rtol=1e-5, atol=1e-5, err_msg=f"{field} of {group}")
    for table in expected.keys() & {"pts", "pts_rest"}:
        pd.testing.assert_frame_equal(found[table], expected[table], check_index_type=False)


@pytest.fixture(autouse=True)
def _uncompiled_ranking(monkeypatch):
    """numba takes longer to compile these than all the tests take to run."""
    for name in ("rankdata", "_tiecorrect"):
        monkeypatch.setattr(_rank_genes_groups, name, getattr(_rank_genes_groups, name).__wrapped__)


@pytest.fixture(scope="module")
def counts():
    counts = make_counts(900, 300, depth=1.5)
    values = counts.X.toarray()
    values[:, 3] = 0
    values[counts.obs["cell_type"] != "type 2", 13] = 0
    counts.X = type(counts.X)(values)
    counts.obs["patchy"] = counts.obs["cell_type"].where(np.arange(900) % 7 > 0)
    counts.obs["well"] = [f"w{cell % 11}" for cell in range(900)]
    counts.obs["row"] = range(900)
    counts.obs["dose"] = np.linspace(0, 1, 900)
    counts.obs["lonely"] = pd.Categorical(
        ["alone", *["a", "b"] * 449, "a"], ["a", "alone", "b", "c"]
    )
    counts.obs["same"] = pd.Categorical(["all of them"] * 900)
    return counts


@pytest.fixture(scope="module")
def source(tmp_path_factory, counts):
    return counts.write(tmp_path_factory.mktemp("markers") / "in.h5ad")


@pytest.fixture(scope="module")
def every_case(source):
    stages = [NORMALIZE[0], {"log1p": {"base": 2}}]
    return {"input": source, "stages": stages + [stage(key, **CASES[key]) for key in CASES]}


@pytest.fixture(scope="module")
def result(tmp_path_factory, every_case, backend):
    return Scpipe(tmp_path_factory.mktemp("result")).run(every_case, backend=backend)


@pytest.mark.parametrize("key", CASES)
def test_it_matches_scanpy(result, key):
    adata = result.read()
    assert_matches_scanpy(adata, key, adata.X, **CASES[key])


def test_missing_labels_are_reported(result):
    assert "'patchy' is missing for 129 cells" in result.warnings


def test_ranks_and_threads_change_no_bit(scpipe, every_case, result, backend):
    for ranks, threads in [(2, 3), (5, 1)]:
        config = every_case | {"resources": {"threads": threads}}
        assert_identical(result.output, scpipe.run(config, backend=backend, ranks=ranks).output)


def test_a_rank_without_cells(scpipe, source, backend):
    stages = [{"filter_cells": {"where": ["row >= 600"]}}, *NORMALIZE, stage(**TIED)]
    config = {"input": source, "stages": stages}
    assert_identical(*(scpipe.run(config, backend=backend, ranks=n).output for n in (1, 3)))


def test_counts_scaled_and_signed_values(scpipe, counts, source, backend):
    cases = {"t_test": {}, "rest": TIED, "reference": TIED | {"reference": "type 3"}}
    stages = [*NORMALIZE, {"scale": {"max_value": 3}}]
    for values in ("counts", "final"):
        stages += [stage(f"{values}_{key}", values=values, **cases[key]) for key in cases]
    run = scpipe.run({"input": source, "stages": stages}, backend=backend, ranks=2)
    assert "deep cells and shallow alike" in run.warnings
    assert "no fold changes" in run.warnings
    adata = run.read()
    for key, options in cases.items():
        assert_matches_scanpy(adata, f"counts_{key}", counts.X, FIELDS[:3], **options)
        assert_matches_scanpy(adata, f"final_{key}", adata.X, FIELDS[:3], **options)
        assert np.isnan(adata.uns[f"final_{key}"]["logfoldchanges"]["type 0"]).all()

    signed = counts.rows(slice(None))
    signed.X.data = np.log1p(signed.X.data) * np.resize([1, -1, 1], signed.X.nnz)
    stages = [stage(key, values="final", **options) for key, options in cases.items()]
    config = {"input": signed.write(scpipe.folder / "signed.h5ad"), "stages": stages}
    adata = scpipe.run(config, backend=backend).read()
    for key, options in cases.items():
        assert_matches_scanpy(adata, key, adata.X, FIELDS[:3], **options)


def test_dense_values(scpipe, source, backend):
    options = TIED | {"mask_var": "ribo"}
    stages = [*NORMALIZE, {"regress_out": {"keys": ["dose"]}}, stage(use_raw=False, **options)]
    adata = scpipe.run({"input": source, "stages": stages}, backend=backend, ranks=2).read()
    assert_matches_scanpy(adata, "rank_genes_groups", adata.X, FIELDS[:3], **options)


def test_more_groups_than_a_record_array_holds(scpipe, backend):
    counts = make_counts(3000, 20)
    counts.obs["cell_type"] = pd.Categorical([f"CD4/CD8 {cell % 1500}" for cell in range(3000)])
    config = {"input": counts.write(scpipe.folder / "in.h5ad"), "stages": ["log1p", stage(**TIED)]}
    adata = scpipe.run(config, backend=backend).read()
    assert adata.uns["rank_genes_groups"]["names"].shape == (20, 1500)
    name = adata.uns["rank_genes_groups"]["names"].columns[-1]
    found = sc.get.rank_genes_groups_df(adata, name).set_index("names")
    sc.tl.rank_genes_groups(adata, "cell_type", groups=["CD4/CD8 999"], **TIED)
    expected = sc.get.rank_genes_groups_df(adata, "CD4/CD8 999").set_index("names")
    np.testing.assert_allclose(found["pvals"][expected.index], expected["pvals"], rtol=1e-9)


def test_a_table_of_over_a_million_names(scpipe):
    counts = make_counts(1100, 2000, depth=1)
    counts.obs["cell_type"] = pd.Categorical([f"g{cell % 550}" for cell in range(1100)])
    config = {"input": counts.write(scpipe.folder / "in.h5ad"), "stages": ["log1p", stage()]}
    result = scpipe.run(config)
    adata = result.read()
    assert_identical(result.output, scpipe.run(config, ranks=3).output)
    names = adata.uns["rank_genes_groups"]["names"]
    assert all(set(names[group]) == set(adata.var_names) for group in names.dtype.names)
    restarted = scpipe.run({"input": result.output}).read()
    assert np.array_equal(restarted.uns["rank_genes_groups"]["names"], names)

    found = sc.get.rank_genes_groups_df(adata, "g549").set_index("names")["scores"]
    adata.X = adata.X.astype(np.float64)
    sc.tl.rank_genes_groups(adata, "cell_type", groups=["g549"], method="t-test")
    expected = sc.get.rank_genes_groups_df(adata, "g549").set_index("names")["scores"]
    np.testing.assert_allclose(found[expected.index], expected, rtol=1e-5, atol=1e-5)


def test_pts_of_a_group_with_a_slash(scpipe):
    counts = make_counts(40, 20)
    counts.obs["cell_type"] = pd.Categorical(["B", "NK/T"] * 20)
    stages = ["log1p", stage(pts=True)]
    run = scpipe.run({"input": counts.write(scpipe.folder / "in.h5ad"), "stages": stages})
    assert "'NK/T'" in run.warnings
    table = sc.get.rank_genes_groups_df(run.read(), "NK_T").set_index("names")
    expected = (counts.X[1::2].toarray() > 0).mean(axis=0)
    np.testing.assert_allclose(table["pct_nz_group"][counts.var.index], expected)


def test_genes_without_variance(scpipe, backend):
    counts = counts_of(np.array([[1, 2, 0]] * 3 + [[1, 1, 0]] * 4, dtype=np.float32))
    counts.obs["cell_type"] = pd.Categorical(list("aaabbbb"))
    stages = ["log1p", stage("t_test"), stage("tied", **TIED)]
    config = {"input": counts.write(scpipe.folder / "in.h5ad"), "stages": stages}
    uns = scpipe.run(config, backend=backend).read().uns
    assert list(uns["t_test"]["names"]["a"]) == ["G1", "G0", "G2"]
    assert list(uns["t_test"]["scores"]["a"]) == [np.inf, 0, 0]
    assert list(uns["t_test"]["pvals"]["a"]) == [0, 1, 1]
    np.testing.assert_allclose(uns["tied"]["scores"]["a"], [np.sqrt(6), 0, 0], rtol=1e-6)


def test_all_genes_are_tested_after_subset_and_scale(scpipe, source, backend):
    plain = scpipe.run({"input": source, "stages": [*NORMALIZE, stage(pts=True)]}, backend=backend)
    stages = [*NORMALIZE, hvg(n_top_genes=40, subset=True), "scale", stage(pts=True)]
    narrow = scpipe.run({"input": source, "stages": stages}, backend=backend).read()
    table = sc.get.rank_genes_groups_df(narrow, None)
    assert len(table) == 4 * 300
    assert narrow.uns["rank_genes_groups"]["params"]["use_raw"]
    pd.testing.assert_frame_equal(table, sc.get.rank_genes_groups_df(plain.read(), None))
    plot = sc.pl.rank_genes_groups_dotplot(narrow, n_genes=50, dendrogram=False, return_fig=True)
    assert set(plot.var_names) == set(table.groupby("group", observed=True).head(50)["names"])


@pytest.mark.parametrize("keep_raw", [None, False])
def test_use_raw_says_where_the_genes_are_in_the_end(scpipe, source, keep_raw):
    stages = [*NORMALIZE, stage(), hvg(n_top_genes=40, subset=True), stage(key_added="later")]
    output = {} if keep_raw is None else {"keep_raw": keep_raw}
    adata = scpipe.run({"input": source, "output": output, "stages": stages}).read()
    assert (adata.raw is None) == (keep_raw is False)
    for key in ("rank_genes_groups", "later"):
        assert adata.uns[key]["params"]["use_raw"] == (adata.raw is not None)


def test_a_column_that_scanpy_cannot_plot_by_is_a_warning(scpipe):
    counts = make_counts()
    counts.obs["plate"] = np.arange(300) % 2
    config = {
        "input": counts.write(scpipe.folder / "in.h5ad"),
        "stages": [*NORMALIZE, stage(groupby="plate")],
    }
    run = scpipe.run(config)
    assert "astype(str).astype('category')" in run.warnings
    adata = run.read()
    adata.obs["plate"] = adata.obs["plate"].astype(str).astype("category")
    plot = sc.pl.rank_genes_groups_dotplot(adata, n_genes=2, dendrogram=False, return_fig=True)
    assert list(plot.categories) == ["0", "1"]


def test_more_values_than_travel_in_one_round(scpipe, backend):
    source = make_counts(6000, 1000).write(scpipe.folder / "in.h5ad")
    config = {"input": source, "output": {"x": "none"}, "stages": [*NORMALIZE, stage(**TIED)]}
    assert_identical(*(scpipe.run(config, backend=backend, ranks=n).output for n in (1, 3)))


def passes(run):
    return int(re.search(r"done in .* and (\d+) pass", run.log)[1])


@pytest.mark.parametrize("options", [{}, TIED | {"reference": "g7"}], ids=["t-test", "wilcoxon"])
def test_many_groups_in_the_least_memory(scpipe, backend, options):
    counts = make_counts(4000, 1000)
    counts.obs["cell_type"] = pd.Categorical([f"g{cell % 400}" for cell in range(4000)])
    config = {
        "input": counts.write(scpipe.folder / "in.h5ad"),
        "stages": [*NORMALIZE, stage(n_genes=30, **options)],
    }
    roomy = scpipe.run(config, backend=backend)
    for ranks in (1, 2):
        launch = {"backend": backend, "ranks": ranks}
        refusal = scpipe.refuses(config | {"resources": {"host_memory": "1MB"}}, **launch)
        least = re.search(r"at least (\d+MB)", refusal.log)[1]
        tight = scpipe.run(config | {"resources": {"host_memory": least}}, **launch)
        assert_identical(roomy.output, tight.output)
        assert backend == "cuda" or passes(tight) > passes(roomy)

    adata = roomy.read()
    found = adata.uns["rank_genes_groups"]
    assert len(found["names"].dtype.names) == 400 - ("reference" in options)
    some = ["g0", "g255", "g399"]
    for field in found.keys() - {"params"}:
        found[field] = np.rec.fromarrays([found[field][group] for group in some], names=some)
    assert_matches_scanpy(adata, "rank_genes_groups", adata.X, groups=some, n_genes=30, **options)


def test_a_group_of_one_cell_is_left_among_the_rest(scpipe, source, backend):
    config = {"input": source, "stages": [*NORMALIZE, stage(groupby="lonely")]}
    run = scpipe.run(config, backend=backend)
    assert "leaves out 'alone'" in run.warnings
    adata = run.read()
    assert_matches_scanpy(adata, "rank_genes_groups", adata.X, groupby="lonely", groups=["a", "b"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groupby": "celltype"}, "did you mean 'cell_type'"),
        ({"groupby": "dose"}, "holds measurements"),
        ({"groupby": "same"}, "leaves too few"),
        ({"groupby": "row"}, "no group of 2 or more cells"),
        ({"groupby": "lonely", "groups": ["alone"]}, "'alone' of 'lonely' has 1 cell"),
        ({"groupby": "lonely", "reference": "alone"}, "'alone' of 'lonely' has 1 cell"),
        ({"groupby": "well", "reference": "w11"}, "has no group 'w11'"),
        ({"groups": ["type 9"]}, "has no group 'type 9'"),
        ({"groups": ["type 1"], "reference": "type 1"}, "only the reference"),
        ({"mask_var": "symbol"}, "not boolean"),
        ({"use_raw": True, "values": "final"}, "not both"),
    ],
)
def test_what_is_refused(scpipe, source, options, words):
    scpipe.refuses({"input": source, "stages": [*NORMALIZE, stage(**options)]}, words)
