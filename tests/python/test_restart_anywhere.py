"""Seeded draws of a layout, a stage list, a place to stop and a way to write what there is by then.

The rest of the list, run on that, must give the long run's result or refuse. $SCPIPE_SEEDS sets
how many are drawn.
"""

import os
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.counts import make_counts
from support.inputs import dense
from support.layouts import LOG, markers, saved, with_counts_in

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    counts = make_counts(300, 240).to_anndata()
    files = {
        "X": [counts],
        "layer": [with_counts_in("counts", counts)],
        "raw": [with_counts_in("raw", counts)],
        "mixed": [counts[:120], with_counts_in("counts", counts[120:])],
    }
    return {
        name: [saved(part, folder / f"{name}{i}.h5ad") for i, part in enumerate(parts)]
        for name, parts in files.items()
    }


def draw_stages(draw):
    def maybe(stage):
        return [stage] if draw.random() < 0.5 else []

    flavor = draw.choice(["seurat", "seurat_v3"])
    return [
        {"qc_metrics": {"qc_vars": {"mt": "^MT-"}}},
        {"filter_cells": {"min_genes": 105}},
        {"filter_genes": {"min_cells": 20}},
        LOG[0],
        {"log1p": {"base": draw.choice([None, 2])}},
        {"hvg": {"flavor": flavor, "n_top_genes": 60, "subset": draw.random() < 0.5}},
        *maybe({"regress_out": {"keys": ["total_counts"]}}),
        *maybe({"scale": {"max_value": 10, "zero_center": draw.random() < 0.7}}),
        {"pca": {"n_comps": 5}},
        {"kmeans": {"n_clusters": 3}},
        {"score_genes": {"gene_list": [f"G{number}" for number in range(1, 20)]}},
        {"rank_genes_groups": {"groupby": "cell_type", "method": "wilcoxon"}},
    ]


def assert_same_results(got, want):
    assert list(got.obs_names) == list(want.obs_names)
    assert list(got.var_names) == list(want.var_names)
    assert_array_equal(got.obs["total_counts"], want.obs["total_counts"])
    assert_array_equal(got.var["highly_variable"], want.var["highly_variable"])
    assert_allclose(got.obsm["X_pca"], want.obsm["X_pca"], atol=1e-3)
    assert_array_equal(got.obs["kmeans"], want.obs["kmeans"])
    assert_allclose(got.obs["score"], want.obs["score"], atol=1e-5)
    found, expected = markers(got, "type 0"), markers(want, "type 0")
    assert list(found.index) == list(expected.index)
    assert_allclose(found["logfoldchanges"], expected["logfoldchanges"], atol=1e-3)
    assert_allclose(found["scores"], expected["scores"], atol=1e-2)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCPIPE_SEEDS", "16"))))
def test_a_restart_gives_the_long_runs_result_or_refuses(scpipe, layouts, backend, seed):
    draw = random.Random(seed)
    stages = draw_stages(draw)
    source = layouts[draw.choice(list(layouts))]
    config = {"output": {"x": "none"}, "stages": stages}
    want = scpipe.run(config | {"input": layouts["X"]}, backend=backend).read()
    assert_same_results(scpipe.run(config | {"input": source}, backend=backend).read(), want)

    must_finish = draw.randrange(1, len(stages))  # this one keeps everything
    for stop in range(1, len(stages)):
        output = {
            "x": draw.choice(["final", "final", "unscaled", "unscaled", "counts", "none"]),
            "keep_counts": draw.random() < 0.6,
            "keep_raw": draw.random() < 0.5,
        }
        if stop == must_finish:
            output = {"x": "final", "keep_counts": True, "keep_raw": stop > 4}
        first = {"input": source, "output": output, "stages": stages[:stop]}
        result = scpipe.run(first, backend=backend, status=None)
        if result.status == 0:
            if output["keep_counts"]:
                counts = dense(result.read().layers["counts"])
                assert_array_equal(counts, np.round(counts))
            rest = config | {"input": result.output, "stages": stages[stop:]}
            result = scpipe.run(rest, backend=backend, status=None)
        assert result.status == 0 or (result.status == 2 and stop != must_finish), result.log
        if result.status == 0:
            print(f"stopped before {stages[stop]} with {output}")
            assert_same_results(result.read(), want)
