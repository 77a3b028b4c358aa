"""The forms in which scanpy's users leave their data."""

import numpy as np
import scanpy as sc

LOG = [{"normalize_total": {"target_sum": 1e4}}, "log1p"]
PCA = [*LOG, {"hvg": {"n_top_genes": 100}}, {"scale": {"max_value": 10}}, {"pca": {"n_comps": 10}}]


def saved(adata, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    adata.copy().write_h5ad(path)
    return path


def logged(counts, target_sum=1e4, base=None):
    adata = counts.copy()
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata, base=base)
    return adata


def with_counts_in(place, counts):
    """Logged X, with the counts in raw or in a layer."""
    adata = logged(counts)
    if place == "raw":
        adata.raw = counts
    else:
        adata.layers[place] = counts.X
    return adata


def as_in_the_tutorial(counts):
    """Scaled variable genes in X, and all genes logged in raw."""
    adata = logged(counts)
    adata.raw = adata
    sc.pp.highly_variable_genes(adata, n_top_genes=100, subset=True)
    adata.X = adata.X.toarray()
    sc.pp.scale(adata, max_value=10)
    return adata


def halves(adata):
    is_even = np.arange(adata.n_obs) % 2 == 0
    return adata[is_even].copy(), adata[~is_even].copy()


def markers(adata, group):
    return sc.get.rank_genes_groups_df(adata, group).set_index("names").sort_index()
