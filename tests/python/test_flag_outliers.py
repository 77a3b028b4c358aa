"""flag_outliers against pandas."""

import numpy as np
import pandas as pd
import pytest
from support.counts import counts_of, make_counts
from support.h5ad import assert_identical
from support.oracle import check_run
from support.pipelines import QC

NMADS = {"log1p_total_counts": 2.5, "pct_counts_mt": {"above": 2}, "age": {"below": 1.7}}


def flag(**options):
    return {"flag_outliers": options}


def run_on(scpipe, obs, *stages):
    counts = counts_of(np.ones((len(obs["value"]), 2)))
    counts.obs = counts.obs.assign(**obs)
    return scpipe.run({"input": counts.write(scpipe.folder / "in.h5ad"), "stages": stages})


@pytest.mark.parametrize("by", [None, "batch", "age", "donor"])
def test_it_matches_pandas_on_any_number_of_ranks(scpipe, backend, by):
    counts = make_counts(800, 500)
    counts.obs["donor"] = [f"d{row // 150}" for row in range(800)]  # most ranks lack most donors
    stages = [QC, {"filter_cells": {"min_genes": 230}}, flag(by=by, nmads=NMADS)]
    alone = check_run(scpipe, counts, stages, backend=backend)
    assert 0.05 < alone.read().obs["outlier"].mean() < 0.5
    assert_identical(
        alone.output, check_run(scpipe, counts, stages, backend=backend, ranks=3).output
    )


def test_flagged_cells_can_be_dropped_and_the_rest_judged_again(scpipe):
    drop = {"filter_cells": {"where": ["first == False"]}}
    stages = [
        QC,
        flag(by="batch", nmads=NMADS, key_added="first"),
        drop,
        flag(nmads=NMADS),
        "scale",
    ]
    check_run(scpipe, make_counts(), stages)


def test_mads_are_unscaled_and_the_thresholds_are_recorded(scpipe):
    values = [3, 4, 8, 9, 10, 11, 12, 16, 17]  # the median is 10 and the MAD 2
    adata = run_on(scpipe, {"value": values}, flag(nmads={"value": 3})).read()
    assert list(adata.obs["value"][adata.obs["outlier"]]) == [3, 17]
    assert adata.uns["outlier"]["thresholds"].to_dict("records") == [
        {"group": "all", "column": "value", "median": 10, "mad": 2, "lower": 4, "upper": 16}
    ]


def test_a_mad_of_zero_flags_nothing_in_that_group(scpipe):
    obs = {"value": [0, 0, 0, 0, 9, 1, 2, 3, 4, 90], "kind": ["nuclei"] * 5 + ["cells"] * 5}
    result = run_on(scpipe, obs, flag(by="kind", nmads={"value": 3}))
    assert list(np.flatnonzero(result.read().obs["outlier"])) == [9]
    assert "'value' flags nothing in kind 'nuclei'," in result.warnings


def test_missing_values_and_missing_groups_are_not_flagged(scpipe):
    obs = {
        "value": [1, 2, 3, 4, 90, np.nan, 1, 2, 900],
        "kind": pd.Categorical(["a"] * 6 + [None] * 3),
    }
    result = run_on(scpipe, obs, flag(by="kind", nmads={"value": 3}))
    assert list(np.flatnonzero(result.read().obs["outlier"])) == [4]
    assert "3 cells have no 'kind'" in result.warnings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs 'nmads'"),
        ({"nmads": 5}, "must map obs columns"),
        ({"nmads": {"age": -1}}, "above 0"),
        ({"nmads": {"age": None}}, "a number of MADs"),
        ({"nmads": {"age": {"abve": 3}}}, "did you mean 'above'"),
        ({"nmads": {"batch": 3}}, "doesn't hold numbers"),
        ({"nmads": {"total_counts": 3}}, "qc_metrics"),
        ({"nmads": {"age": 3}, "by": "bacth"}, "did you mean 'batch'"),
    ],
)
def test_a_mistake(scpipe, counts_file, options, message):
    scpipe.refuses({"input": counts_file, "stages": [flag(**options)]}, "run1.yaml:", message)


def test_a_floor_spares_a_clean_sample(scpipe, tmp_path):
    counts = make_counts(12, 5)
    counts.obs["sample"] = pd.Categorical(["clean"] * 6 + ["rich"] * 6)
    counts.obs["mt"] = [1.0, 1.1, 1.2, 1.3, 9.0, 11.0, 20.0, 21.0, 22.0, 23.0, 24.0, 60.0]
    rule = {"by": "sample", "nmads": {"mt": {"above": 5, "floor": 10}}}
    config = {"input": counts.write(tmp_path / "a.h5ad"), "stages": [{"flag_outliers": rule}]}
    obs = scpipe.run(config, ranks=2).read().obs
    assert list(obs["mt"][obs["outlier"]]) == [11, 60]
