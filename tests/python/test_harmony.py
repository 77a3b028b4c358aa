"""harmony against harmonypy."""

import itertools
import re

import anndata
import harmonypy
import numpy as np
import pandas as pd
import pytest
from support.h5ad import assert_identical
from support.pipelines import NORMALIZE, hvg

CELLS = 1500


def harmony(key="donor", **options):
    return {"harmony": {"key": key} | options}


def by_harmonypy(adata, key="donor", **options):
    run = harmonypy.run_harmony
    return run(adata.obsm["X_pca"], adata.obs, key, verbose=False, ncores=1, **options).Z_corr


def make_cells(cells=CELLS, donors=4, dims=10):
    """Three cell types, in shares and with shifts that depend on the donor and the site."""
    rng = np.random.default_rng(0)
    donor = rng.integers(donors, size=cells)
    site = rng.integers(2, size=cells) + (donor % 2)
    kind = np.where(rng.random(cells) < 0.3, donor % 3, rng.integers(3, size=cells))
    points = 6 * np.eye(3, dims)[kind] + rng.normal(size=(cells, dims))
    points += rng.normal(0, 0.5, (donors, 3, dims))[donor, kind]
    points += rng.normal(0, 0.3, (3, dims))[site]
    columns = {
        "donor": pd.Categorical([f"d{number}" for number in donor]),
        "site": site,
        "study": pd.Categorical(["one"] * cells),
        "patchy": pd.Categorical.from_codes(donor - 1, range(donors)),
        "row": np.arange(cells),
    }
    return anndata.AnnData(
        rng.poisson(2, (cells, 150)).astype(np.float32),
        pd.DataFrame(columns, index=[f"cell{number}" for number in range(cells)]),
        obsm={"X_pca": points.astype(np.float32)},
    )


def written(adata, folder):
    adata.write_h5ad(folder / "in.h5ad")
    return folder / "in.h5ad"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return written(make_cells(), tmp_path_factory.mktemp("harmony"))


def error_share(ours, theirs, adata):
    """The distance between two results, as a share of the correction."""
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs - adata.obsm["X_pca"])


def test_it_is_harmonypys_where_the_start_does_not_matter(scpipe, source, backend):
    """With a cluster for each cell type, seeds differ only in how the blocks are drawn."""
    soft = {"nclust": 3, "sigma": 0.4, "max_iter_kmeans": 20, "epsilon_cluster": 0}
    soft |= {"max_iter_harmony": 3, "epsilon_harmony": -1}
    cases = {
        "plain": soft,
        "softer": soft | {"sigma": 0.6},
        "strong": soft | {"theta": 6},
        "guarded": soft | {"theta": 6, "tau": 150},
        "alpha": soft | {"alpha": 1},
        "two_keys": soft | {"key": ["site", "donor"]},
        "each_key": soft | {"key": ["donor", "site"], "theta": [4, 0.5], "lamb": [1, 30]},
    }
    stages = [harmony(adjusted_basis=name, **options) for name, options in cases.items()]
    adata = scpipe.run({"input": source, "stages": stages}, backend=backend).read()
    for name, options in cases.items():
        theirs = by_harmonypy(adata, **options)
        errors = {other: error_share(adata.obsm[other], theirs, adata) for other in cases}
        reseeded = error_share(by_harmonypy(adata, random_state=1, **options), theirs, adata)
        assert errors.pop(name) < 1.5 * reseeded < min(errors.values()), name


def test_it_agrees_with_harmonypy_as_its_seeds_do(scpipe, shared_data, backend):
    seeds = range(6)
    stages = [*NORMALIZE, hvg(n_top_genes=1000, subset=True), {"scale": {"max_value": 10}}]
    stages.append({"pca": {"n_comps": 30}})
    stages += [harmony("stim", random_state=seed, adjusted_basis=f"h{seed}") for seed in seeds]
    config = {"input": shared_data / "kang_ctrl_stim.h5ad", "stages": stages}
    adata = scpipe.run(config, backend=backend).read()
    ours = [adata.obsm[f"h{seed}"] for seed in seeds]
    theirs = [by_harmonypy(adata, "stim", random_state=seed) for seed in seeds]

    def correlations(pairs):
        return np.array([np.diag(np.corrcoef(a.T, b.T), 30) for a, b in pairs])

    among_theirs = correlations(itertools.combinations(theirs, 2))
    between = correlations(itertools.product(ours, theirs))
    for summary in (np.mean, np.min):
        expected = summary(among_theirs, axis=1)
        assert summary(between, axis=1).mean() >= expected.mean() - expected.std()

    def mixing(points):
        return harmonypy.compute_lisi(points, adata.obs, ["stim"]).mean()

    assert np.mean([mixing(points) for points in ours]) >= min(map(mixing, theirs))
    assert not np.array_equal(ours[0], ours[1])


def test_ranks_threads_and_memory_change_no_bit(scpipe, source, backend):
    stages = [
        {"filter_cells": {"where": ["row >= 400"]}},  # leaves a rank without cells
        harmony(["donor", "site"]),
        harmony(nclust=3, block_size=0.3, adjusted_basis="from_a_sample"),
    ]
    config = {"input": source, "stages": stages}
    alone = scpipe.run(config | {"resources": {"threads": 1}}, backend=backend)
    corrected = alone.read().obsm["X_pca_harmony"]
    assert (corrected.shape, corrected.dtype) == ((CELLS - 400, 10), np.float32)
    refusal = scpipe.refuses(config | {"resources": {"host_memory": "1MB"}}, backend=backend)
    least = {"host_memory": re.search(r"at least (\d+MB)", refusal.log)[1]}
    for ranks, resources in [(1, least), (2, {"threads": 3}), (5, {"threads": 1})]:
        other = scpipe.run(config | {"resources": resources}, backend=backend, ranks=ranks)
        assert_identical(alone.output, other.output)


def test_hundreds_of_batches(scpipe, backend):
    adata = make_cells(6000, donors=300)
    options = {"key": ["donor", "site"], "nclust": 20, "max_iter_harmony": 3}
    config = {"input": written(adata, scpipe.folder), "stages": [harmony(**options)]}
    ours = scpipe.run(config, backend=backend, ranks=2).read().obsm["X_pca_harmony"]
    first, *others = (by_harmonypy(adata, random_state=seed, **options) for seed in range(5))
    assert error_share(ours, first, adata) <= 1.1 * max(
        error_share(x, first, adata) for x in others
    )


def test_a_single_batch_changes_nothing(scpipe, source, backend):
    stages = [harmony("study", adjusted_basis="alone"), harmony(adjusted_basis="donor")]
    stages.append(harmony(["study", "donor"], theta=[9, 2], adjusted_basis="both"))
    run = scpipe.run({"input": source, "stages": stages}, backend=backend)
    assert "all cells have the same 'study'" in run.warnings
    obsm = run.read().obsm
    assert np.array_equal(obsm["alone"], obsm["X_pca"])
    assert np.array_equal(obsm["both"], obsm["donor"])


def test_awkward_cells_and_settings_give_numbers(scpipe, backend):
    adata = make_cells(60)
    adata.obsm["X_pca"][:20] = 0
    adata.obs["donor"] = pd.Categorical(["alone", *adata.obs["donor"][1:]])
    cases = [{}, {"nclust": 60}, {"sigma": 1e-6, "nclust": 9}, {"theta": 1e4, "nclust": 9}]
    stages = [harmony(adjusted_basis=f"h{i}", **options) for i, options in enumerate(cases)]
    config = {"input": written(adata, scpipe.folder), "stages": stages}
    obsm = scpipe.run(config, backend=backend).read().obsm
    for i in range(len(cases)):
        assert 0 < np.abs(obsm[f"h{i}"] - obsm["X_pca"]).max() < np.abs(obsm["X_pca"]).max()

    adata.obsm["X_pca"][5, 5] = np.nan
    scpipe.refuses(config | {"input": written(adata, scpipe.folder)}, "the coordinates hold nan")


def test_later_stages_must_say_which_coordinates(scpipe, source):
    config = {"input": source, "stages": [harmony(), "kmeans"]}
    scpipe.refuses(config, "'use_rep: X_pca_harmony'", "'use_rep: X_pca'")
    names = ["X_pca", "X_pca_harmony"]
    config["stages"][1:] = [{"kmeans": {"use_rep": name, "key_added": name}} for name in names]
    adata = scpipe.run(config).read()
    assert adata.uns[names[1]]["inertia"] < adata.uns[names[0]]["inertia"]


def test_a_later_run_is_told_of_the_corrected_coordinates(scpipe, source):
    corrected = scpipe.run({"input": source, "stages": [harmony()]}).output
    scpipe.refuses({"input": corrected, "stages": ["kmeans"]}, "use_rep: X_pca_harmony")
    chosen = [{"kmeans": {"use_rep": "X_pca"}}]
    assert not scpipe.run({"input": corrected, "stages": chosen}).warnings


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"key": "doner"}, "did you mean 'donor'"),
        ({"key": "patchy"}, "'patchy' is missing for"),
        ({"key": "row"}, "doesn't name batches"),
        ({"key": ["site", "site"]}, "twice"),
        ({"key": []}, "key"),
        ({"theta": [1, 2]}, "one for each key"),
        ({"lamb": 0}, "lamb must be above 0"),
        ({"nclust": CELLS + 1}, "lower it"),
        ({"basis": "X_pcb"}, "obsm has no 'X_pcb'"),
    ],
)
def test_what_is_refused(scpipe, source, options, words):
    scpipe.refuses({"input": source, "stages": [harmony(**options)]}, words)
