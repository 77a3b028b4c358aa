"""Which genes of several shards are one gene, and what becomes of those that some lack."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.counts import counts_of, make_counts
from support.inputs import dense
from support.layouts import LOG, PCA, halves, markers, saved

pytestmark = pytest.mark.filterwarnings("ignore")


def test_genes_meet_by_id(scpipe, tmp_path):
    paths = []
    shards = {"u": ([1, 2, 3], "OLD"), "v": ([2, 1, 3], "NEW")}
    for name, (ids, renamed) in shards.items():
        counts = counts_of([ids])
        counts.obs.index = [name]
        columns = {"gene_ids": [f"ENSG{number:011}" for number in ids]}
        counts.var = pd.DataFrame(columns, index=["TWIN", "TWIN", renamed])
        paths.append(counts.write(tmp_path / f"{name}.h5ad"))
    got = scpipe.run({"input": paths}).read()
    assert list(got.var_names) == ["TWIN", "TWIN-1", "OLD"]
    assert dense(got.X).tolist() == [[1, 2, 3], [1, 2, 3]]
    by_name = scpipe.run({"input": {"paths": paths, "join_on": "_index"}}).read()
    assert dense(by_name.X).tolist() == [[1, 2], [2, 1]]


@pytest.mark.parametrize("join", ["inner", "outer"])
def test_a_join_needs_a_tenth_of_the_genes(scpipe, tmp_path, join):
    def config(shared):
        first, second = halves(make_counts(40, 200).to_anndata())
        second.var_names = [*second.var_names[:shared], *second.var_names[shared:].str.lower()]
        paths = [saved(first, tmp_path / "a.h5ad"), saved(second, tmp_path / "b.h5ad")]
        return {"input": {"paths": paths, "join": join}, "stages": LOG}

    scpipe.refuses(config(19), "too few genes", "b.h5ad", "join_on")
    scpipe.run(config(20))


def test_unmeasured_genes_take_no_part(scpipe, tmp_path, backend):
    counts = make_counts(400, 300).to_anndata()
    counts = counts[:, sorted(counts.var_names)]
    first, second = halves(counts)
    is_lacked = np.arange(300) % 7 == 0
    paths = [saved(first, tmp_path / "a.h5ad"), saved(second[:, ~is_lacked], tmp_path / "b.h5ad")]
    stages = [
        "qc_metrics",
        {"filter_cells": {"min_genes": 110}},
        *PCA,
        {"score_genes": {"gene_list": list(counts.var_names[:20])}},
        {"rank_genes_groups": {"groupby": "half", "method": "wilcoxon"}},
    ]

    def run(join):
        source = {"paths": paths, "join": join, "shard_key": "half"}
        config = {"input": source, "output": {"x": "counts"}, "stages": stages}
        return scpipe.run(config, backend=backend, ranks=2)

    result, inner = run("outer"), run("inner").read()
    outer = result.read()
    assert_array_equal(outer.var["unmeasured"], is_lacked)
    of_first = outer[outer.obs["half"] == "a"]
    assert_array_equal(dense(of_first.X), dense(first[of_first.obs_names].X))
    assert list(outer.obs_names) == list(inner.obs_names)
    assert_array_equal(outer.obs["total_counts"], inner.obs["total_counts"])
    assert list(outer.var_names[outer.var["highly_variable"]]) == list(
        inner.var_names[inner.var["highly_variable"]]
    )
    assert_allclose(outer.obsm["X_pca"], inner.obsm["X_pca"], atol=1e-4)
    assert_allclose(outer.obs["score"], inner.obs["score"], atol=1e-6)
    pd.testing.assert_frame_equal(markers(outer, "a"), markers(inner, "a"))
    again = scpipe.run({"input": result.output, "stages": ["qc_metrics"]}, backend=backend).read()
    assert_array_equal(again.obs["total_counts"], inner.obs["total_counts"])


def test_ids_and_symbols_survive_a_join_of_both_styles(scpipe, tmp_path):
    by_symbol, by_id = halves(make_counts(20, 30).to_anndata())
    symbols, ids = list(by_symbol.var_names), [f"ENSG{gene:011}" for gene in range(30)]
    by_symbol.var = pd.DataFrame({"gene_ids": ids}, symbols)
    by_id.var = pd.DataFrame({"feature_name": symbols}, ids)
    paths = [saved(by_symbol, tmp_path / "a.h5ad"), saved(by_id, tmp_path / "b.h5ad")]
    for order in (paths, paths[::-1]):
        var = scpipe.run({"input": order}).read().var
        assert (list(var["gene_ids"]), list(var["feature_name"])) == (ids, symbols)
