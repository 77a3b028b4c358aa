"""Every output is a model, and ingest maps new cells with it."""

import shutil

import anndata
import h5py
import numpy as np
import pytest
import scanpy as sc
from numpy.testing import assert_allclose, assert_array_equal
from support.h5ad import assert_identical
from support.launch import ROOT
from support.pipelines import hvg
from support.studies import LOGGED, REDUCE, saved, typed_cells, with_a_new_type

CELLS = typed_cells(900, batches=3)
MAP = ["neighbors", "leiden", {"umap": {"maxiter": 100}}]
HARMONY = [{"harmony": {"key": "batch"}}, {"neighbors": {"use_rep": "X_pca_harmony"}}, *MAP[1:]]


def fit(scpipe, source, stages, path="ref.h5ad", **output):
    if isinstance(source, anndata.AnnData):
        source = saved(source, scpipe.folder / f"counts_{len(source)}.h5ad")
    return scpipe.run(
        {"input": source, "output": {"path": path, "x": "none", **output}, "stages": stages}
    )


def query(scpipe, cells, before=(), after=(), **options):
    stage = {"ingest": {"reference": "ref.h5ad", **options}}
    return {"input": saved(cells, scpipe.folder / "query.h5ad"), "stages": [*before, stage, *after]}


def share_right(obs):
    return (obs["predicted_cell_type"].astype(str) == obs["cell_type"].astype(str)).mean()


FITS = {
    "plain": [*LOGGED, *REDUCE],
    "median": [
        {"normalize_total": {"exclude_highly_expressed": True}},
        {"log1p": {"base": 2}},
        REDUCE[-1],
    ],
    "filtered": [
        {"filter_genes": {"min_cells": 200}},
        *LOGGED,
        hvg(n_top_genes=100, subset=True),
        *REDUCE[1:],
    ],
    "numbers": [
        *LOGGED,
        {"regress_out": {"keys": ["total_counts", "n_genes_by_counts"]}},
        *REDUCE[1:],
    ],
    "groups": [*LOGGED, REDUCE[0], {"regress_out": {"keys": "batch"}}, *REDUCE[1:]],
    "uncentred": [
        *LOGGED,
        {"scale": {"zero_center": False}},
        {"pca": {"n_comps": 10, "zero_center": False}},
    ],
}


@pytest.mark.parametrize("name", FITS)
def test_a_references_own_cells_map_to_their_places(scpipe, backend, name):
    want = fit(scpipe, CELLS, ["qc_metrics", *FITS[name], "kmeans"]).read()[::3]
    shuffled = CELLS[::3, np.random.default_rng(0).permutation(CELLS.n_vars)]
    got = scpipe.run(query(scpipe, shuffled, ["qc_metrics"]), backend=backend).read()
    assert_allclose(got.obsm["X_pca"], want.obsm["X_pca"], atol=1e-4)
    assert list(got.obs["predicted_kmeans"]) == list(want.obs["kmeans"])


@pytest.mark.parametrize(("done", "x"), [(2, "final"), (3, "final"), (4, "final"), (5, "none")])
def test_the_model_outlasts_a_restart(scpipe, done, x):
    stages = ["normalize_total", "log1p", hvg(n_top_genes=200, subset=True), *REDUCE[1:], "kmeans"]
    fit(scpipe, CELLS, stages[:done], "first.h5ad", x=x)
    want = fit(scpipe, "first.h5ad", stages[done:]).read()
    got = scpipe.run(query(scpipe, CELLS)).read()
    assert_allclose(got.obsm["X_pca"], want.obsm["X_pca"], atol=1e-4)


def test_a_reference_that_scanpy_had_logged(scpipe):
    logged = CELLS.copy()
    sc.pp.normalize_total(logged, target_sum=5000)
    sc.pp.log1p(logged)
    want = fit(scpipe, logged, REDUCE).read()
    assert_allclose(
        scpipe.run(query(scpipe, CELLS)).read().obsm["X_pca"], want.obsm["X_pca"], atol=1e-3
    )
    sc.pp.scale(logged)
    fit(scpipe, logged, REDUCE[-1:])
    scpipe.refuses(query(scpipe, CELLS), "can't be repeated", "from its counts")


def test_new_batches_are_corrected_labelled_and_placed(scpipe, backend):
    reference = fit(scpipe, CELLS, [*LOGGED, *REDUCE, *HARMONY]).read()
    before = (scpipe.folder / "ref.h5ad").read_bytes()
    later = [{"neighbors": {"use_rep": "X_pca_harmony"}}, *LOGGED]
    later.append({"rank_genes_groups": {"groupby": "predicted_cell_type"}})
    config = query(scpipe, typed_cells(700, batches=2, seed=1), after=later, obs=["cell_type"])
    result = scpipe.run(config, backend=backend)
    got = result.read()
    assert share_right(got.obs) > 0.93 and (scpipe.folder / "ref.h5ad").read_bytes() == before

    def miss(key):
        centres = {t: reference.obsm[key][reference.obs["cell_type"] == t].mean(0) for t in "ABCD"}
        groups = got.obs.groupby(["cell_type", "batch"], observed=True).indices
        return np.mean(
            [
                np.linalg.norm(got.obsm[key][at].mean(0) - centres[t])
                for (t, _), at in groups.items()
            ]
        )

    assert miss("X_pca_harmony") < 0.5 * miss("X_pca")
    assert miss("X_umap") < 0.1 * np.ptp(reference.obsm["X_umap"])
    assert got.uns["ingest"]["confidence"]["cells"].sum() == 700
    tight = config | {"resources": {"threads": 1}}
    assert_identical(result.output, scpipe.run(tight, ranks=3, backend=backend).output)


def test_a_large_reference_is_searched_in_lists(scpipe, backend):
    fit(scpipe, typed_cells(12_000, genes=120), [*LOGGED, *REDUCE[1:]])
    config = query(scpipe, typed_cells(10_000, seed=1, genes=120), obs="cell_type")
    result = scpipe.run(config, backend=backend)
    assert share_right(result.read().obs) > 0.95
    assert_identical(result.output, scpipe.run(config, ranks=2, backend=backend).output)


@pytest.mark.parametrize(("left_out", "pattern"), [("B", "^B"), ("MNP", "Mono|DC")])
def test_a_type_that_the_reference_lacks_is_unknown(
    scpipe, shared_data, backend, left_out, pattern
):
    pbmc = anndata.read_h5ad(shared_data / "pbmc4k.h5ad")
    stages = [*LOGGED, hvg(n_top_genes=1000), REDUCE[1], {"pca": {"n_comps": 20}}]
    fit(scpipe, pbmc[pbmc.obs["cell_type"] != left_out], stages)
    other = anndata.read_h5ad(shared_data / "pbmc3k.h5ad")
    obs = scpipe.run(query(scpipe, other, obs="cell_type"), backend=backend).read().obs
    unknown = obs["predicted_cell_type"] == "unknown"
    is_new = obs["cell_type"].astype(object).str.contains(pattern, na=False).to_numpy(bool)
    assert unknown[is_new].mean() >= 0.7 and unknown[~is_new].mean() <= 0.1
    assert (obs["predicted_cell_type_confidence"][unknown] == 0).all()
    alone = scpipe.run(query(scpipe, other[is_new], obs="cell_type")).read().obs
    assert (alone["predicted_cell_type"] == "unknown").mean() >= 0.7


def test_genes_match_by_id_or_name(scpipe):
    want = fit(scpipe, CELLS, FITS["plain"]).read().obsm["X_pca"]
    by_id, by_name = CELLS.copy(), CELLS.copy()
    by_id.var_names = by_id.var.pop("gene_ids").to_numpy() + ".7"
    del by_name.var["gene_ids"]
    for cells in (by_id, by_name):
        assert_allclose(scpipe.run(query(scpipe, cells)).read().obsm["X_pca"], want, atol=1e-4)
    by_name.var_names = by_name.var_names.str.lower()
    scpipe.refuses(query(scpipe, by_name), "only 0 of the 200 genes", "another species", "'g250'")


def test_odd_queries(scpipe):
    reference = CELLS.copy()
    reference.obs["time"] = (reference.obs["cell_type"] == "A") * 2.5
    want = fit(scpipe, reference, [*FITS["plain"], *MAP]).read()
    one = scpipe.run(query(scpipe, CELLS[5], obs=["cell_type", "time"]), ranks=2).read()
    assert share_right(one.obs) == 1
    assert one.obs["predicted_time"].iloc[0] == pytest.approx(
        reference.obs["time"].iloc[5], abs=0.01
    )
    assert_allclose(one.obsm["X_pca"], want.obsm["X_pca"][5:6], atol=1e-4)

    most = CELLS[:, np.arange(CELLS.n_vars) % 5 > 0]
    assert share_right(scpipe.run(query(scpipe, most, obs="cell_type")).read().obs) > 0.9
    scpipe.refuses(query(scpipe, CELLS[:, ::2]), "of the 200 genes", "min_gene_share")
    scpipe.refuses(query(scpipe, CELLS[:, want.var["highly_variable"]]), "with all its genes")
    logged = CELLS.copy()
    sc.pp.log1p(logged)
    scpipe.refuses(query(scpipe, logged), "it needs the counts")
    logged.layers["counts"] = CELLS.X
    assert_allclose(
        scpipe.run(query(scpipe, logged)).read().obsm["X_pca"], want.obsm["X_pca"], atol=1e-4
    )
    scpipe.refuses(query(scpipe, CELLS, obs="celltype"), "did you mean 'cell_type'")


def test_a_new_level_of_a_regressed_column_loses_its_own_means(scpipe):
    fit(scpipe, CELLS, FITS["groups"])
    got = scpipe.run(
        query(scpipe, typed_cells(600, batches=2, seed=1), obs="cell_type"), ranks=2
    ).read()
    for rows in got.obs.groupby("batch", observed=True).indices.values():
        assert np.abs(got.obsm["X_pca"][rows].mean(0)).max() < 0.05
    assert share_right(got.obs) > 0.9
    fit(scpipe, CELLS, ["qc_metrics", *FITS["numbers"]])
    scpipe.refuses(query(scpipe, CELLS), "no column 'total_counts'", "qc_metrics")


def test_a_querys_own_columns_stay(scpipe):
    fit(scpipe, CELLS, FITS["plain"])
    first = scpipe.run(
        query(scpipe, CELLS[:200], obs="cell_type") | {"output": {"x": "counts"}}
    ).read()
    assert list(first.obs["cell_type"]) == list(CELLS.obs["cell_type"][:200])
    scpipe.refuses(query(scpipe, first, obs="cell_type"), "'predicted_cell_type' already", "prefix")
    second = scpipe.run(query(scpipe, first, obs="cell_type", prefix="new_")).read().obs
    assert {"new_cell_type", "new_mapping_distance", "predicted_cell_type"} <= set(second)


def test_a_reference_and_its_query_can_be_clustered_together(scpipe):
    fit(scpipe, CELLS, [*LOGGED, *REDUCE], x="counts")
    mapped = scpipe.run(query(scpipe, typed_cells(300, seed=1)) | {"output": {"x": "counts"}})
    both = scpipe.run({"input": ["ref.h5ad", mapped.output], "stages": MAP[:2]}).read()
    assert both.n_obs == 1200 and "leiden" in both.obs


def test_a_reference_of_several_files(scpipe):
    for name, rows in (("a", slice(0, 400)), ("b", slice(400, None))):
        saved(CELLS[rows], scpipe.folder / f"part_{name}.h5ad")
    fit(scpipe, "part_*.h5ad", [*LOGGED, *REDUCE, *MAP], "ref.{shard}.h5ad")
    fit(scpipe, "part_*.h5ad", [*LOGGED, *REDUCE, *MAP])
    cells = typed_cells(200, seed=1)
    one, many = (
        scpipe.run(query(scpipe, cells, reference=name)).read()
        for name in ("ref.h5ad", "ref.*.h5ad")
    )
    assert_array_equal(one.obsm["X_umap"], many.obsm["X_umap"])
    assert list(one.obs["predicted_leiden"]) == list(many.obs["predicted_leiden"])


def test_a_reference_without_a_fit(scpipe):
    path = scpipe.folder / "ref.h5ad"
    scpipe.refuses(query(scpipe, CELLS), "ref.h5ad")
    saved(CELLS, path)
    scpipe.refuses(query(scpipe, CELLS), "scpipe didn't write it", "Make one")
    shutil.copy(sorted((ROOT / "tests/python/released").rglob("*.h5ad"))[0], path)
    scpipe.refuses(query(scpipe, CELLS), "has no fit", "Make one")

    changed = fit(scpipe, CELLS, FITS["plain"], x="final").read()
    sc.pp.pca(changed, 5)
    saved(changed, path)
    scpipe.refuses(query(scpipe, CELLS), "since replaced")
    fit(scpipe, CELLS, FITS["plain"])
    with h5py.File(path, "r+") as file:
        file["uns/scpipe/model/projections/0/genes"][0] = 10**6
    scpipe.refuses(query(scpipe, CELLS), "is damaged")


def test_a_new_type_amid_a_known_one_is_told_by_its_markers(scpipe, backend):
    reference, is_new = with_a_new_type(1500)
    fit(scpipe, reference[~is_new], FITS["plain"])
    cells, is_new = with_a_new_type(6000, seed=1)
    config = query(scpipe, cells, obs="cell_type")
    result = scpipe.run(config, backend=backend)
    got = result.read()
    unknown = (got.obs["predicted_cell_type"] == "unknown").to_numpy()
    assert unknown[is_new].mean() > 0.95 and unknown[~is_new].mean() < 0.02
    assert set(got.uns["ingest"]["foreign_markers"]) <= set(cells.var_names[-20:])
    tight = config | {"resources": {"threads": 1}}
    assert_identical(result.output, scpipe.run(tight, ranks=3, backend=backend).output)
    chosen = scpipe.run(query(scpipe, cells, obs="cell_type", max_distance=5)).read()
    assert chosen.uns["ingest"]["n_unknown"] == 0


def test_hardly_any_of_a_references_own_cells_is_unknown(scpipe):
    fit(scpipe, CELLS, FITS["plain"])
    assert scpipe.run(query(scpipe, CELLS, obs="cell_type")).read().uns["ingest"]["n_unknown"] < 9


@pytest.mark.parametrize("distinct", [1, 2, 30])
def test_a_query_of_repeated_cells(scpipe, distinct):
    cells, _ = with_a_new_type(900)
    fit(scpipe, cells, FITS["plain"])
    repeated = anndata.concat(
        [cells[:distinct]] * (300 // distinct), index_unique="-", merge="same"
    )
    got = scpipe.run(query(scpipe, repeated, obs="cell_type"), ranks=2).read()
    assert share_right(got.obs) > 0.9


def test_a_recipe_does_not_outlast_the_values_that_it_led_to(scpipe):
    changed = fit(scpipe, CELLS, LOGGED, "first.h5ad", x="final").read()
    changed.X = CELLS.X.copy()
    sc.pp.normalize_total(changed, target_sum=1e6)
    sc.pp.log1p(changed)
    want = fit(scpipe, changed, REDUCE).read().obsm["X_pca"]
    assert_allclose(scpipe.run(query(scpipe, CELLS)).read().obsm["X_pca"], want, atol=1e-3)
