"""What leiden and umap share: finding the graph, and working on it alone on one rank."""

import shutil

import anndata
import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from support.counts import make_counts
from support.graphs import branching_points, cliques, keyed, write_cells
from support.h5ad import assert_identical
from support.launch import ROOT
from support.pipelines import NORMALIZE

EMBED = [*NORMALIZE, {"pca": {"n_comps": 10}}]
BOTH = ["leiden", {"umap": {"maxiter": 20}}]


def test_ranks_and_one_that_loses_its_cells(scpipe, tmp_path, backend):
    counts = make_counts(800, 500)
    counts.obs["row"] = range(800)
    stages = [*EMBED, "neighbors", *BOTH, {"filter_cells": {"where": ["row >= 400"]}}]
    stages += keyed("leiden", rest={}, within={"restrict_to": ["leiden", [0, 1]]})
    stages += keyed("umap", later={"init_pos": "X_umap", "maxiter": 20})
    config = {"input": counts.write(tmp_path / "in.h5ad"), "stages": stages}
    assert_identical(*(scpipe.run(config, backend=backend, ranks=n).output for n in (1, 3)))


def test_half_of_the_cells_at_one_position(scpipe, tmp_path, backend):
    """The first copies are the neighbours of all others, and so hubs."""
    random = np.random.default_rng(0)
    cloud = np.where(np.arange(16_000) % 2, random.integers(1, 4, 16_000), 0)
    points = 30 * np.eye(4, dtype="f4")[cloud]
    points[cloud > 0] += random.standard_normal((8000, 4), "f4")
    stages = ["neighbors", {"leiden": {"resolution": 0.1}}, "umap"]
    config = {"input": write_cells(tmp_path / "in.h5ad", obsm={"X_pca": points}), "stages": stages}
    result = scpipe.run(config, backend=backend)
    adata = result.read()
    assert adata.obs.assign(cloud=cloud).groupby("leiden")["cloud"].nunique().max() == 1
    assert adata.obs["leiden"][cloud == 0].nunique() == 1
    mapped = adata.obsm["X_umap"]
    nearest = NearestNeighbors(n_neighbors=1).fit(mapped).kneighbors()[1][:, 0]
    assert (cloud[nearest] == cloud).mean() > 0.999
    assert_identical(result.output, scpipe.run(config, backend=backend, ranks=2).output)


def test_threads(scpipe, tmp_path, backend):
    path = write_cells(tmp_path / "in.h5ad", obsm={"X_pca": branching_points(12_000)})
    stages = ["neighbors", {"leiden": {"n_iterations": 2}}, BOTH[1]]
    configs = [{"input": path, "stages": stages, "resources": {"threads": n}} for n in (1, 5)]
    assert_identical(*(scpipe.run(config, backend=backend).output for config in configs))


def test_repeated_cells(scpipe, tmp_path, backend):
    copy_of = np.arange(200) % 5
    path = write_cells(tmp_path / "in.h5ad", obsm={"X_pca": branching_points(5)[copy_of]})
    config = {"input": path, "stages": ["neighbors", "leiden", "umap"]}
    adata = scpipe.run(config, backend=backend).read()
    assert adjusted_rand_score(adata.obs["leiden"], copy_of) == 1
    points = adata.obsm["X_umap"]
    centres = points.reshape(40, 5, 2).mean(axis=0)
    assert list(np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1)) == list(copy_of)


def test_fewer_cells_than_neighbours(scpipe, tmp_path, backend):
    path = write_cells(tmp_path / "in.h5ad", obsm={"X_pca": np.float32([[0], [1], [50], [51]])})
    stages = ["neighbors", {"leiden": {"resolution": 1.2}}, "umap"]
    adata = scpipe.run({"input": path, "stages": stages}, backend=backend).read()
    assert list(adata.obs["leiden"]) == ["0", "0", "1", "1"]
    assert np.isfinite(adata.obsm["X_umap"]).all()


def test_choosing_the_graph(scpipe, tmp_path):
    obsm = {"X_pca": np.float32(100 * cliques(6, 6)[1][:, None] + np.arange(12)[:, None] % 2)}
    path = write_cells(tmp_path / "in.h5ad", obsm=obsm, given=cliques(4, 4, 4)[0])
    stages = keyed("neighbors", near={"n_neighbors": 6})
    stages += keyed("leiden", by_key={"neighbors_key": "near", "resolution": 0})
    stages += keyed("leiden", by_obsp={"obsp": "given"})
    obs = scpipe.run({"input": path, "stages": stages}).read().obs
    assert (obs["by_key"].nunique(), obs["by_obsp"].nunique()) == (2, 3)
    for stage, words in [
        ("umap", "obsp has no 'connectivities'"),
        ({"leiden": {"neighbors_key": "near"}}, "uns has no 'near'"),
        ({"leiden": {"neighbors_key": "near", "obsp": "given"}}, "give only one"),
    ]:
        scpipe.refuses({"input": path, "stages": [stage]}, words)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_bad_weights(scpipe, tmp_path, backend, weight):
    graph = cliques(9)[0].tolil()
    graph[5, 2] = weight
    path = write_cells(tmp_path / "in.h5ad", connectivities=graph.tocsr())
    scpipe.refuses({"input": path, "stages": BOTH}, "negative", "row 5 ", backend=backend)


def test_a_graph_too_large_for_one_rank(scpipe, tmp_path):
    ring = sum(sparse.eye(200_000, k=step, dtype="f4", format="csr") for step in range(1, 21))
    path = write_cells(tmp_path / "in.h5ad", connectivities=ring)
    config = {"input": path, "stages": BOTH, "resources": {"host_memory": "300MB"}}
    checked = scpipe.command("check", scpipe.write_config(config), "--backend", "cpu")
    assert "leiden works on one rank" in checked.warnings
    assert "umap works on one rank" in checked.warnings
    scpipe.refuses(config, "all 200,000 cells on one rank", "host_memory")


def test_the_pbmc3k_tutorial(scpipe, tmp_path, shared_data, backend):
    config = shutil.copy(ROOT / "configs" / "pbmc3k.yaml", tmp_path / "pbmc3k.yaml")
    scpipe.run(config, "--input", shared_data / "pbmc3k.h5ad", backend=backend)
    adata = anndata.read_h5ad(tmp_path / "pbmc3k.out.h5ad")
    assert (adata.shape, adata.raw.shape) == ((2638, 1838), (2638, 13714))
    obs = adata.obs
    assert adjusted_rand_score(obs["leiden"], obs["cell_type"].astype(str)) >= 0.58
    b_cells = obs["leiden"][obs["cell_type"] == "B"].mode()[0]
    assert {"CD79A", "MS4A1"} & set(adata.uns["rank_genes_groups"]["names"][b_cells][:5])
    assert "X_umap" in (tmp_path / "pbmc3k.html").read_text()


def test_two_kinds_of_stage_under_one_key(scpipe, counts_file):
    stages = [*EMBED, EMBED[-1], {"neighbors": {"key_added": "map"}}]
    stages += [{"umap": {"neighbors_key": "map", "key_added": "map", "maxiter": 20}}]
    result = scpipe.run({"input": counts_file, "stages": stages}, ranks=2)
    assert result.warnings.count("replaces") == 1
    assert "umap: it replaces what neighbors wrote to uns's 'map'" in result.warnings
    assert "a" in result.read().uns["map"]["params"]
