"""Leiden against igraph."""

import numpy as np
import pytest
import scanpy as sc
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score
from support.graphs import branching_points, cliques, keyed, write_cells
from support.launch import Scpipe
from support.pipelines import NORMALIZE

RESOLUTIONS = [0.3, 1, 3]
RUNS = {
    "leiden": {"resolution": RESOLUTIONS},
    "twice": {"n_iterations": 2, "flavor": "igraph", "directed": False},
    "once": {"n_iterations": 1},
    "reseeded": {"random_state": 1},
    "unweighted": {"use_weights": False},
}


def modularity(graph, labels, resolution=1):
    graph = sparse.coo_array(graph + graph.T, dtype=np.float64)
    codes = labels.cat.codes.to_numpy()
    inside = graph.data[codes[graph.row] == codes[graph.col]].sum()
    totals = np.bincount(codes[graph.row], graph.data)
    return inside / graph.sum() - resolution * ((totals / graph.sum()) ** 2).sum()


def igraphs_modularity(adata, seeds=2, **options):
    found = []
    for seed in range(seeds):
        sc.tl.leiden(adata, flavor="igraph", random_state=seed, key_added="igraph", **options)
        found.append(adata.uns["igraph"]["modularity"])
    return np.mean(found)


def assert_connected_and_by_size(graph, labels):
    graph = sparse.coo_array(graph)
    codes = labels.cat.codes.to_numpy()
    inside = (codes[graph.row] == codes[graph.col]) & (graph.data != 0)
    edges = sparse.coo_array((inside[inside], (graph.row[inside], graph.col[inside])), graph.shape)
    count = connected_components(edges, directed=False)[0]
    assert list(labels.cat.categories) == [str(number) for number in range(count)]
    sizes = np.bincount(codes, minlength=count)
    assert sizes[-1] > 0 and (np.diff(sizes) <= 0).all()


def cluster(scpipe, backend, graph, obs=None, **options):
    path = write_cells(scpipe.folder / "in.h5ad", obs, connectivities=sparse.csr_matrix(graph))
    return scpipe.run({"input": path, "stages": [{"leiden": options}]}, backend=backend).read()


@pytest.fixture(scope="module", params=["simulated", "real"])
def clustered(request, tmp_path_factory, backend):
    scpipe = Scpipe(tmp_path_factory.mktemp("leiden"))
    if request.param == "real":
        path = request.getfixturevalue("shared_data") / "pbmc_facs.h5ad"
        variable = {"highly_variable_genes": {"n_top_genes": 500, "subset": True}}
        first = [*NORMALIZE, variable, {"scale": {"max_value": 10}}, {"pca": {"n_comps": 20}}]
    else:
        path = write_cells(scpipe.folder / "in.h5ad", obsm={"X_pca": branching_points(2000)})
        first = []
    stages = [*first, {"neighbors": {"n_neighbors": 10}}, *keyed("leiden", **RUNS)]
    return scpipe.run({"input": path, "stages": stages}, backend=backend).read()


@pytest.mark.parametrize("resolution", RESOLUTIONS)
def test_it_is_as_good_as_igraph(clustered, resolution):
    key = f"leiden_{resolution}"
    graph = clustered.obsp["connectivities"]
    assert_connected_and_by_size(graph, clustered.obs[key])
    ours = modularity(graph, clustered.obs[key], resolution)
    assert clustered.uns[key] == {
        "params": {"resolution": resolution, "random_state": 0, "n_iterations": -1},
        "modularity": pytest.approx(ours, abs=1e-7),
    }
    assert ours >= 0.995 * igraphs_modularity(clustered, resolution=resolution)


def test_iterations_seeds_and_weights(clustered):
    graph = clustered.obsp["connectivities"]
    for key in ("once", "twice", "reseeded", "unweighted"):
        assert_connected_and_by_size(graph, clustered.obs[key])
    once, twice, settled = (clustered.uns[k]["modularity"] for k in ("once", "twice", "leiden_1"))
    assert once < twice <= settled
    assert twice >= 0.995 * igraphs_modularity(clustered, n_iterations=2)
    assert list(clustered.obs["reseeded"]) != list(clustered.obs["leiden_1"])
    unweighted = modularity(graph.sign(), clustered.obs["unweighted"])
    assert clustered.uns["unweighted"]["modularity"] == pytest.approx(unweighted)
    assert unweighted >= 0.995 * igraphs_modularity(clustered, use_weights=False)


def test_a_graph_in_parts_with_lone_cells(scpipe, backend):
    graph, _ = cliques(1, 5, 30, 1, 2, 5)
    obs = cluster(scpipe, backend, graph, resolution=[0, 1, 1e6]).obs
    expected = np.repeat(list("410532"), [1, 5, 30, 1, 2, 5])
    assert list(obs["leiden_0"]) == list(obs["leiden_1"]) == list(expected)
    assert list(obs["leiden_1000000"]) == [str(number) for number in range(44)]


@pytest.mark.parametrize("cells", [1, 4])
def test_no_edges(scpipe, backend, cells):
    adata = cluster(scpipe, backend, np.zeros((cells, cells)))
    assert adata.obs["leiden"].nunique() == cells


def test_one_way_edges_loops_zeros_and_integers(scpipe, backend):
    blocks, truth = cliques(40, 30, 20)
    random = np.random.default_rng(0)
    present = random.random((90, 90)) < 0.01 + 0.4 * blocks.toarray() + 0.5 * np.eye(90)
    graph = sparse.csr_matrix(present, dtype=np.int16)
    graph.data = random.integers(0, 9, graph.nnz, dtype=np.int16)
    graph = graph[:, ::-1].sorted_indices()[:, np.arange(90)[::-1]]
    assert not graph.has_sorted_indices
    adata = cluster(scpipe, backend, graph)
    assert list(adata.obs["leiden"].cat.codes) == list(truth)
    theirs = igraphs_modularity(adata, obsp="connectivities")
    assert adata.uns["leiden"]["modularity"] == pytest.approx(theirs)


def test_rows_longer_than_the_fast_tables(scpipe, backend):
    """Three stars, whose hubs also touch every tenth leaf of the others."""
    leaves = np.arange(3, 4503)
    rows = np.concatenate([leaves, leaves[::10]])
    hubs = np.concatenate([leaves % 3, (leaves[::10] + 1) % 3])
    weights = np.repeat([1, 0.3], [4500, 450])
    graph = sparse.coo_array((weights, (rows, hubs)), (4503, 4503))
    labels = cluster(scpipe, backend, graph).obs["leiden"]
    assert adjusted_rand_score(labels, np.arange(4503) % 3) == 1


def test_restrict_to_names_clusters_as_scanpy_does(scpipe, backend):
    graph, clique = cliques(9, 8, 7, 6, 5, 4)
    obs = {"coarse": np.array(["2", "10", "2", "3", "B", "1"])[clique]}
    adata = cluster(scpipe, backend, graph, obs, restrict_to=["coarse", [2, 3]])
    options = {"flavor": "igraph", "obsp": "connectivities", "key_added": "theirs"}
    sc.tl.leiden(adata, restrict_to=("coarse", ["2", "3"]), **options)
    assert list(adata.obs["leiden_R"]) == list(adata.obs["theirs"])
    assert list(adata.obs["leiden_R"].cat.categories) == list(adata.obs["theirs"].cat.categories)
    assert adata.uns["leiden_R"]["modularity"] == pytest.approx(adata.uns["theirs"]["modularity"])


def test_later_stages_use_the_clusters(scpipe, backend):
    graph, clique = cliques(9, 8, 7)
    stages = ["leiden", {"filter_cells": {"where": ["leiden in [0, 2]"]}}]
    stages += keyed("leiden", again={}, within={"restrict_to": ["leiden", 2]})
    path = write_cells(scpipe.folder / "in.h5ad", connectivities=graph)
    obs = scpipe.run({"input": path, "stages": stages}, backend=backend).read().obs
    assert list(obs.index) == [f"cell{number}" for number in np.flatnonzero(clique != 1)]
    assert list(obs["again"]) == ["0"] * 9 + ["1"] * 7
    assert list(obs["within"]) == ["0"] * 9 + ["2,0"] * 7


def test_mistakes(scpipe):
    path = write_cells(scpipe.folder / "in.h5ad", {"kind": "T"}, connectivities=cliques(3)[0])
    for options, words in [
        ({"resolution": [1, 1]}, "different numbers"),
        ({"resolution": []}, "different numbers"),
        ({"n_iterations": 0}, "at least 1, or -1"),
        ({"directed": True}, "leave out directed"),
        ({"restrict_to": "kind"}, "a column and its values"),
        ({"restrict_to": ["kin", ["T"]]}, "did you mean 'kind'"),
        ({"restrict_to": ["kind", ["B"]]}, "no cell has 'B'"),
    ]:
        scpipe.refuses({"input": path, "stages": [{"leiden": options}]}, words)
