"""neighbors against scikit-learn and scanpy."""

import re

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from support.counts import make_counts
from support.h5ad import assert_identical
from support.launch import Scpipe
from support.pipelines import NORMALIZE

EMBED = [*NORMALIZE, "scale", {"pca": {"n_comps": 30}}]
VARIANTS = {
    "cosine": {"metric": "cosine", "n_neighbors": 10},
    "narrow": {"n_pcs": 5, "n_neighbors": 40, "random_state": 3},
    "genes": {"use_rep": "X", "n_neighbors": 3, "method": "umap", "knn": True},
}


def keyed(**runs):
    return [{"neighbors": options | {"key_added": key}} for key, options in runs.items()]


def config_for(scpipe, points, stages):
    """A config that runs the stages on a file with these points as X_pca."""
    obs = pd.DataFrame(index=[f"cell{number}" for number in range(len(points))])
    path = scpipe.folder / "points.h5ad"
    anndata.AnnData(obs=obs, obsm={"X_pca": np.float32(points)}).write_h5ad(path)
    return {"input": path, "stages": stages}


def lists_of(distances):
    """Each row's columns and distances, as they are stored."""
    shape = (distances.shape[0], -1)
    return distances.indices.reshape(shape), distances.data.reshape(shape)


def true_neighbors(points, others, metric="euclidean"):
    model = NearestNeighbors(n_neighbors=others, algorithm="brute", metric=metric)
    return model.fit(np.float64(points)).kneighbors()[::-1]


def recall(found, truth):
    return (found[:, :, None] == truth[:, None, :]).any(axis=2).mean()


@pytest.fixture(scope="module")
def graphs(tmp_path_factory, counts_file, backend):
    config = {"input": counts_file, "stages": [*EMBED, "neighbors", *keyed(**VARIANTS)]}
    return Scpipe(tmp_path_factory.mktemp("graphs")).run(config, backend=backend).read()


@pytest.mark.parametrize("key", [None, *VARIANTS])
def test_it_gives_scikit_learns_neighbours_and_scanpys_graph(graphs, key):
    options = VARIANTS.get(key, {})
    expected = anndata.AnnData(
        np.float64(graphs.X), obsm={"X_pca": np.float64(graphs.obsm["X_pca"])}
    )
    sc.pp.neighbors(expected, key_added=key, **options)
    entry = expected.uns[key or "neighbors"]
    assert graphs.uns[key or "neighbors"] == entry

    points = graphs.X if key == "genes" else graphs.obsm["X_pca"][:, : options.get("n_pcs")]
    params = entry["params"]
    columns, distances = true_neighbors(points, params["n_neighbors"] - 1, params["metric"])
    our_columns, our_distances = lists_of(graphs.obsp[entry["distances_key"]])
    assert np.array_equal(our_columns, columns)
    np.testing.assert_allclose(our_distances, distances, rtol=2e-6)

    ours, theirs = (data.obsp[entry["connectivities_key"]] for data in (graphs, expected))
    assert ours.dtype == theirs.dtype and ours.has_canonical_format
    assert (ours != ours.T).nnz == 0
    assert np.array_equal((ours > 0).toarray(), (theirs > 0).toarray())
    assert abs(ours - theirs).max() < 5e-5


def test_scanpy_goes_on_from_it(graphs):
    adata = graphs.copy()
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2, resolution=0.3)
    assert adjusted_rand_score(adata.obs["leiden"], adata.obs["cell_type"]) > 0.99
    sc.tl.paga(adata)
    assert adata.uns["paga"]["connectivities"].shape == (4, 4)
    sc.tl.umap(adata, neighbors_key="cosine", maxiter=30)
    nearest = true_neighbors(adata.obsm["X_umap"], 1)[0][:, 0]
    types = adata.obs["cell_type"].to_numpy()
    assert (types[nearest] == types).mean() > 0.95


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_approximate_recall_on_real_cells(scpipe, shared_data, backend, metric):
    stages = [
        *NORMALIZE,
        {"highly_variable_genes": {"n_top_genes": 1000, "subset": True}},
        {"scale": {"max_value": 10}},
        "pca",
        {"neighbors": {"search": "approximate", "metric": metric}},
    ]
    config = {"input": shared_data / "pbmc3k.h5ad", "output": {"x": "none"}, "stages": stages}
    result = scpipe.run(config, backend=backend)
    adata = result.read()
    truth = true_neighbors(adata.obsm["X_pca"], 14, metric)[0]
    measured = recall(lists_of(adata.obsp["distances"])[0], truth)
    assert 0.98 <= measured < 1
    assert float(re.search(r"recall ([\d.]+)", result.log)[1]) == pytest.approx(measured, abs=0.004)


def test_many_cells_are_searched_approximately(scpipe, backend):
    rng = np.random.default_rng(0)
    points = rng.normal(0, 3, (30, 8))[rng.integers(30, size=50_001)] + rng.normal(size=(50_001, 8))
    result = scpipe.run(config_for(scpipe, points, ["neighbors"]), backend=backend)
    assert "lists for each cell" in result.log
    truth = NearestNeighbors(n_neighbors=15).fit(points).kneighbors(points[::25])[1][:, 1:]
    assert 0.98 <= recall(lists_of(result.read().obsp["distances"])[0][::25], truth) < 1


def test_cells_without_structure_are_searched_exactly(scpipe, backend):
    points = np.float32(np.random.default_rng(0).normal(size=(1000, 50)))
    stages = [{"neighbors": {"transformer": "pynndescent"}}]
    result = scpipe.run(config_for(scpipe, points, stages), backend=backend)
    assert "searching exactly" in result.log
    assert recall(lists_of(result.read().obsp["distances"])[0], true_neighbors(points, 14)[0]) == 1


@pytest.mark.parametrize("search", ["exact", "approximate"])
def test_repeated_cells_in_parts_that_are_far_apart(scpipe, backend, search):
    points = np.random.default_rng(0).normal(size=(600, 4))
    points[:100] = points[0]
    points[100:103] = points[100]
    points[300:] += 1e4
    stages = [{"neighbors": {"search": search}}]
    obsp = scpipe.run(config_for(scpipe, points, stages), backend=backend).read().obsp
    columns, distances = lists_of(obsp["distances"])
    assert not (columns == np.arange(600)[:, None]).any()
    assert list(columns[2]) == [0, 1, *range(3, 15)] and list(columns[99]) == list(range(14))
    assert not distances[:100].any() and list(distances[101] == 0) == [True] * 2 + [False] * 12
    weights = obsp["connectivities"]
    assert weights[:300, 300:].nnz == 0 and not weights.diagonal().any()
    assert (weights[99, :14].toarray() == 1).all() and weights.data.max() == 1
    assert (weights[101, columns[101, :3]].toarray() == 1).all()


def test_a_cell_of_zeros_is_at_cosine_distance_one(scpipe, backend):
    points = np.random.default_rng(0).random((30, 5))
    points[7] = 0
    stages = [{"neighbors": {"metric": "cosine"}}]
    adata = scpipe.run(config_for(scpipe, points, stages), backend=backend).read()
    expected = true_neighbors(np.float32(points), 14, "cosine")[1]
    np.testing.assert_allclose(lists_of(adata.obsp["distances"])[1], expected, atol=1e-6)


@pytest.mark.parametrize(("cells", "used"), [(2, 2), (9, 5), (15, 15)])
def test_few_cells(scpipe, backend, cells, used):
    points = np.random.default_rng(0).normal(size=(cells, 3))
    stages = ["neighbors", *keyed(rough={"search": "approximate"})]
    result = scpipe.run(config_for(scpipe, points, stages), backend=backend)
    assert (f"so {used} is used" in result.warnings) == (used < 15)
    adata = result.read()
    assert adata.uns["neighbors"]["params"]["n_neighbors"] == used
    for key in ("distances", "rough_distances"):
        assert np.array_equal(lists_of(adata.obsp[key])[0], true_neighbors(points, used - 1)[0])


@pytest.mark.parametrize(
    ("points", "options", "words"),
    [
        ([[1, 2]], {}, "at least 2 cells"),
        ([[1, 2], [np.nan, 0], [3, np.inf]], {}, "of 2 cells hold NaN"),
        ([[1], [2]], {"knn": False}, "all pairs"),
        ([[1], [2]], {"metric": "manhattan"}, "cosine"),
        ([[1], [2]], {"transformer": "sklearn", "search": "approximate"}, "only one"),
    ],
)
def test_what_it_refuses(scpipe, points, options, words):
    scpipe.refuses(config_for(scpipe, points, [{"neighbors": options}]), words)


def test_the_bits_do_not_depend_on_the_launch(scpipe, tmp_path, backend):
    counts = make_counts(3000, 200, clusters=8)
    counts.obs["row"] = range(3000)
    config = {
        "input": counts.write(tmp_path / "in.h5ad"),
        "stages": [
            {"filter_cells": {"where": ["row >= 1300"]}},  # a rank of three keeps no cell
            *EMBED,
            *keyed(exact={}, rough={"search": "approximate", "metric": "cosine"}),
        ],
    }
    refusal = scpipe.refuses(config | {"resources": {"host_memory": "1MB"}}, backend=backend)
    least = re.search(r"at least (\d+MB)", refusal.log)[1]
    alone = scpipe.run(config | {"resources": {"threads": 1}}, backend=backend)
    assert "lists for each cell" in alone.log and len(alone.read().obsp) == 4
    for ranks, resources in [(3, {"threads": 2}), (1, {"host_memory": least})]:
        other = scpipe.run(config | {"resources": resources}, backend=backend, ranks=ranks)
        assert_identical(alone.output, other.output)


def test_n_pcs_does_not_cut_the_matrix(scpipe, counts_file):
    stages = keyed(whole={"use_rep": "X"}, cut={"use_rep": "X", "n_pcs": 5})
    run = scpipe.run({"input": counts_file, "stages": stages})
    assert "n_pcs is ignored" in run.warnings
    obsp = run.read().obsp
    assert (obsp["whole_distances"] != obsp["cut_distances"]).nnz == 0
