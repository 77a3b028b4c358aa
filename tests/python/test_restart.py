"""An output is a valid input, so that a changed stage list can start where the change is."""

import re
import shutil

import h5py
import numpy as np
import pytest
from support.launch import Scpipe

PREPARE = [{"filter_genes": {"min_cells": 3}}, {"normalize_total": {"target_sum": 1e4}}, "log1p"]
REDUCE = [{"hvg": {"n_top_genes": 100}}, {"scale": {"max_value": 10}}, {"pca": {"n_comps": 10}}]
KMEANS = {"kmeans": {"n_clusters": 5}}


@pytest.fixture(scope="module")
def earlier(tmp_path_factory, counts_file, backend):
    """Runs PREPARE and REDUCE once for each way of writing the output."""
    scpipe = Scpipe(tmp_path_factory.mktemp("earlier"))
    made = {}

    def run(**output):
        key = tuple(sorted(output.items()))
        if key not in made:
            config = {"input": counts_file, "output": output, "stages": [*PREPARE, *REDUCE]}
            made[key] = scpipe.run(config, backend=backend)
        return made[key]

    return run


def dense(matrix):
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@pytest.mark.parametrize(
    "output", [{}, {"x": "unscaled"}, {"x": "none"}, {"x": "none", "keep_counts": True}]
)
def test_kmeans_alone_gives_the_bits_of_the_long_run(scpipe, counts_file, backend, earlier, output):
    config = {"input": counts_file, "stages": [*PREPARE, *REDUCE, KMEANS]}
    long = scpipe.run(config, backend=backend).read()
    first = earlier(**output)
    short = scpipe.run({"input": first.output, "stages": [KMEANS]}, backend=backend, ranks=2).read()
    assert short.obs["kmeans"].equals(long.obs["kmeans"])
    assert np.array_equal(*(one.uns["kmeans"]["cluster_centers"] for one in (short, long)))
    assert np.array_equal(short.obsm["X_pca"], long.obsm["X_pca"])
    if output.get("x") != "none":
        before = first.read().X
        assert type(short.X) is type(before)
        assert np.array_equal(dense(short.X), dense(before))


def test_kmeans_alone_never_reads_the_matrix(scpipe, tmp_path, backend, earlier):
    damaged = shutil.copy(earlier(x="unscaled").output, tmp_path / "damaged.h5ad")
    with h5py.File(damaged, "r+") as file:
        file["X/indices"][:] = -7
    config = {"input": damaged, "output": {"x": "none"}, "stages": [KMEANS]}
    assert "and 0 passes" in scpipe.run(config, backend=backend).log
    scpipe.refuses({"input": damaged, "stages": ["scale"]}, "can't be read", backend=backend)


@pytest.mark.parametrize("x", ["final", "unscaled", "none"])
def test_normalising_again_starts_from_the_counts(scpipe, counts_file, backend, earlier, x):
    stages = ["qc_metrics", {"normalize_total": {"target_sum": 500}}, "log1p", *REDUCE]
    output = {"x": "unscaled", "keep_counts": True}
    fresh = {"input": counts_file, "output": output, "stages": [PREPARE[0], *stages]}
    expected = scpipe.run(fresh, backend=backend).read()
    again = {"input": earlier(x=x, keep_counts=True).output, "output": output, "stages": stages}
    result = scpipe.run(again, backend=backend, ranks=2)
    assert result.warnings == ""
    actual = result.read()
    assert actual.obs["total_counts"].equals(expected.obs["total_counts"])
    assert np.array_equal(dense(actual.X), dense(expected.X))
    assert np.array_equal(dense(actual.layers["counts"]), dense(expected.layers["counts"]))
    np.testing.assert_allclose(actual.obsm["X_pca"], expected.obsm["X_pca"], atol=1e-5)


def test_one_list_reads_the_counts_and_the_logged_values(scpipe, counts_file, backend, earlier):
    choose = {"hvg": {"flavor": "seurat_v3", "n_top_genes": 80, "subset": True}}
    rest = [choose, *REDUCE[1:]]
    config = {"input": counts_file, "stages": [*PREPARE, *rest]}
    expected = scpipe.run(config, backend=backend).read()
    config = {"input": earlier(x="unscaled", keep_counts=True).output, "stages": rest}
    actual = scpipe.run(config, backend=backend).read()
    assert list(actual.var_names) == list(expected.var_names)
    np.testing.assert_allclose(actual.X, expected.X, atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"stages": ["normalize_total"]},
        {"stages": ["qc_metrics"]},
        {"stages": [{"filter_cells": {"min_counts": 10}}]},
        {"stages": [{"hvg": {"flavor": "seurat_v3"}}]},
        {"output": {"keep_counts": True}},
        {"output": {"x": "counts"}},
    ],
)
def test_counts_that_are_gone(scpipe, earlier, change):
    config = {"input": earlier(x="unscaled").output} | change
    result = scpipe.refuses(config, "needs the counts, and they are gone", "keep_counts")
    assert re.search(r"\.yaml:\d+: ", result.log)


def test_what_x_holds_is_remembered_through_several_runs(scpipe, earlier):
    second = scpipe.run({"input": earlier().output, "stages": [KMEANS]})
    assert second.read().uns["scpipe"]["x_state"] == "centred"
    scpipe.refuses({"input": second.output, "output": {"x": "unscaled"}}, "an earlier run scaled X")


def test_an_output_of_filters_alone_still_holds_counts(scpipe, counts_file):
    first = scpipe.run({"input": counts_file, "stages": PREPARE[:1]})
    second = scpipe.run({"input": first.output, "stages": PREPARE[1:]}).read()
    whole = scpipe.run({"input": counts_file, "stages": PREPARE}).read()
    assert np.array_equal(dense(second.X), dense(whole.X))


def test_totals_over_a_subset_are_refused(scpipe, counts_file):
    stages = [*PREPARE, {"hvg": {"n_top_genes": 100, "subset": True}}]
    first = scpipe.run({"input": counts_file, "output": {"keep_counts": True}, "stages": stages})
    scpipe.refuses({"input": first.output, "stages": ["normalize_total"]}, "only a subset")


def test_keep_raw_holds_all_filtered_genes_unscaled(scpipe, counts_file, backend):
    logged = scpipe.run({"input": counts_file, "stages": PREPARE}, backend=backend).read()
    stages = [*PREPARE, {"hvg": {"n_top_genes": 100, "subset": True}}, "scale"]
    config = {"input": counts_file, "output": {"keep_raw": True}, "stages": stages}
    result = scpipe.run(config, backend=backend, ranks=3)
    kept = result.read()
    assert kept.n_vars == 100
    assert list(kept.raw.var_names) == list(logged.var_names)
    assert np.array_equal(dense(kept.raw.X), dense(logged.X))
    again = scpipe.run({"input": {"paths": result.output, "matrix": "raw"}}, backend=backend)
    assert np.array_equal(dense(again.read().X), dense(logged.X))


def test_pca_needs_the_steps_that_came_before_it(scpipe, earlier):
    def config(stages, **output):
        return {"input": earlier(**output).output, "stages": stages}

    scpipe.refuses(config(REDUCE[2:], x="unscaled"), "Repeat scale first")
    scpipe.refuses(config(REDUCE[2:], x="none", keep_counts=True), "normalize_total", "log1p")
    assert not scpipe.run(config(REDUCE[1:], x="unscaled")).warnings
    assert not scpipe.run(config(REDUCE[2:])).warnings


def test_new_clusters_drop_the_markers_of_the_old_ones(scpipe, counts_file):
    markers = [
        {"rank_genes_groups": {"groupby": column, "key_added": f"of_{column}"}}
        for column in ("kmeans", "batch")
    ]
    first = scpipe.run({"input": counts_file, "stages": [*PREPARE, REDUCE[2], KMEANS, *markers]})
    again = scpipe.run({"input": first.output, "stages": [{"kmeans": {"n_clusters": 2}}]})
    assert "'of_kmeans' is dropped" in again.log
    assert [key for key in again.read().uns if key.startswith("of_")] == ["of_batch"]
