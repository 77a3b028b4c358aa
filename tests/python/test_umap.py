"""UMAP against umap-learn."""

import numpy as np
import pytest
import scanpy as sc
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.manifold import trustworthiness
from sklearn.neighbors import NearestNeighbors
from support.graphs import branching_points, cliques, keyed, write_cells
from support.launch import Scpipe

CURVES = [(0, 1), (0.1, 1), (0.3, 5), (1, 1), (0.05, 0.2)]
RUNS = {
    "from_pca": {"init_pos": "pca"},
    "from_random": {"init_pos": "random"},
    "in_3d": {"n_components": 3},
    "in_5d": {"n_components": 5, "maxiter": 100},
    "reseeded": {"random_state": 7},
    "tight": {"min_dist": 0.01},
    "repellent": {"gamma": 5},
    "sampled_less": {"negative_sample_rate": 1},
    "own_curve": {"a": 10, "b": 1},
    "at_pca": {"init_pos": "X_pca", "maxiter": 0},
    "timid": {"init_pos": "X_pca", "maxiter": 5, "alpha": 1e-4},
    **{
        f"curve{number}": {"min_dist": min_dist, "spread": spread, "maxiter": 0}
        for number, (min_dist, spread) in enumerate(CURVES)
    },
}


def nearest(points):
    """Each point's distance to the next, and which that is."""
    return [part[:, 0] for part in NearestNeighbors(n_neighbors=1).fit(points).kneighbors()]


def spacing(points):
    return np.median(nearest(points)[0])


def embed(scpipe, backend, graph, **options):
    path = write_cells(scpipe.folder / "in.h5ad", connectivities=sparse.csr_matrix(graph))
    config = {"input": path, "stages": [{"umap": options}]}
    return scpipe.run(config, backend=backend).read().obsm["X_umap"]


@pytest.fixture(scope="module")
def maps(tmp_path_factory, backend):
    scpipe = Scpipe(tmp_path_factory.mktemp("umap"))
    path = write_cells(scpipe.folder / "in.h5ad", obsm={"X_pca": branching_points(1200)})
    stages = [{"neighbors": {"use_rep": "X_pca"}}, "umap", *keyed("umap", **RUNS)]
    adata = scpipe.run({"input": path, "stages": stages}, backend=backend).read()
    sc.tl.umap(adata, key_added="theirs")
    return adata


def test_it_is_as_trustworthy_as_umap_learn(maps):
    def trust(key):
        return trustworthiness(maps.obsm["X_pca"], maps.obsm[key], n_neighbors=15)

    least = trust("theirs") - 0.01
    for key in ("X_umap", "from_pca", "from_random", "in_3d", "in_5d", "reseeded"):
        assert trust(key) >= least, key
    assert spacing(maps.obsm["X_umap"]) == pytest.approx(spacing(maps.obsm["theirs"]), rel=0.15)


def test_keys_and_curves(maps):
    from umap.umap_ import find_ab_params

    for key, width in [("X_umap", 2), ("in_3d", 3), ("in_5d", 5)]:
        assert (maps.obsm[key].shape, maps.obsm[key].dtype) == ((1200, width), np.float32)
    assert maps.uns["umap"] == {"params": pytest.approx(maps.uns["theirs"]["params"], rel=1e-4)}
    assert maps.uns["reseeded"]["params"]["random_state"] == 7
    assert maps.uns["own_curve"] == {"params": {"a": 10, "b": 1}}
    for number, (min_dist, spread) in enumerate(CURVES):
        fit = maps.uns[f"curve{number}"]["params"]
        assert (fit["a"], fit["b"]) == pytest.approx(find_ab_params(spread, min_dist), rel=1e-3)


def test_options_do_what_they_say(maps):
    usual = spacing(maps.obsm["X_umap"])
    for key in ("tight", "sampled_less", "own_curve"):
        assert spacing(maps.obsm[key]) < 0.8 * usual, key
    assert spacing(maps.obsm["repellent"]) > 1.2 * usual
    assert not np.allclose(maps.obsm["reseeded"], maps.obsm["X_umap"], atol=0.1)
    first = maps.obsm["X_pca"][:, :2]
    stretched = 10 * (first - first.min(axis=0)) / np.ptp(first, axis=0)
    assert np.abs(maps.obsm["at_pca"] - stretched).max() < 0.002
    assert 0 < np.abs(maps.obsm["timid"] - maps.obsm["at_pca"]).max() < 0.1


def test_the_spectral_start_unrolls_a_large_lattice(scpipe, backend):
    def path(cells):
        return sparse.eye(cells, k=1)

    start = embed(scpipe, backend, sparse.kronsum(path(200), path(140)), maxiter=0)
    for found, true in zip(start.T, np.divmod(np.arange(200 * 140), 200)[::-1], strict=True):
        assert abs(spearmanr(found, true)[0]) > 0.97


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_the_parts_of_a_graph_lie_apart(scpipe, backend, dims):
    graph, part = cliques(60, 1, 30, 30, 2, 12, 1, 3)
    points = embed(scpipe, backend, graph, n_components=dims)
    alone = np.bincount(part)[part] == 1
    assert (part[nearest(points)[1]] == part)[~alone].all()
    assert cdist(points[alone], points[~alone]).min() > 1


@pytest.mark.parametrize("graph", [[[0]], [[0, 0], [0, 0]], [[0, 1], [1, 0]], np.ones((3, 3))])
def test_the_smallest_graphs(scpipe, backend, graph):
    points = embed(scpipe, backend, np.float32(graph))
    assert np.isfinite(points).all() and len(np.unique(points, axis=0)) == len(graph)


def test_mistakes(scpipe):
    obsm = {"narrow": np.ones((3, 1)), "holed": np.full((3, 2), np.nan)}
    path = write_cells(scpipe.folder / "in.h5ad", obsm=obsm, connectivities=cliques(3)[0])
    for options, words in [
        ({"a": 1}, "both a and b"),
        ({"min_dist": 3}, "raise spread"),
        ({"init_pos": "spectrl"}, "did you mean 'spectral'"),
        ({"init_pos": "pca"}, "put pca first"),
        ({"init_pos": "narrow"}, "only 1 columns"),
        ({"init_pos": "holed"}, "has a NaN"),
    ]:
        scpipe.refuses({"input": path, "stages": [{"umap": options}]}, words)
