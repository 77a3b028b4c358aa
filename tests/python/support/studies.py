"""Simulated studies: cells of known types, and samples with known sums."""

from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

from support.pipelines import hvg

EXPECTED = Path(__file__).parents[1] / "expected"
LOGGED = [{"normalize_total": {"target_sum": 1e4}}, "log1p"]
REDUCE = [hvg(n_top_genes=200), {"scale": {"max_value": 10}}, {"pca": {"n_comps": 10}}]


def typed_cells(cells, types="ABCD", *, batches=1, seed=0, genes=500):
    """Any seed gives cells of the same types. Type A has ten times as much of genes G0 to G19."""
    means = np.random.default_rng(0).lognormal(-0.5, 1, genes)
    rng = np.random.default_rng([1, seed])
    kinds, batch = rng.choice(list(types), cells), rng.integers(batches, size=cells)
    rates = means * rng.lognormal(0, 0.3, (cells, 1))
    rates *= np.where(
        np.arange(genes) // 20 == np.array([ord(k) - 65 for k in kinds])[:, None], 10, 1
    )
    if batches > 1:
        rates *= rng.lognormal(0, 0.35, (batches, genes))[batch]
    obs = {
        "cell_type": pd.Categorical(kinds),
        "batch": pd.Categorical([f"b{seed}{b}" for b in batch]),
    }
    return anndata.AnnData(
        sparse.csr_matrix(rng.poisson(rates).astype("f4")),
        pd.DataFrame(obs, [f"c{seed}-{cell}" for cell in range(cells)]),
        pd.DataFrame(
            {"gene_ids": [f"ENSG{g:011}" for g in range(genes)]}, [f"G{g}" for g in range(genes)]
        ),
    )


def saved(adata, path):
    adata.copy().write_h5ad(path)
    return path


def expected(name):
    return pd.read_csv(EXPECTED / f"{name}.csv.gz", index_col=0)


def cells_with_sums(count=16, each=10):
    """The first samples of tests/python/expected, with their counts dealt among so many cells."""
    samples, sums = expected("samples")[:count], expected("counts").T[:count]
    dealt = np.random.default_rng(0).multinomial(sums.to_numpy(), [1 / each] * each)
    obs = samples.rename_axis("sample").reset_index().loc[np.repeat(range(count), each)]
    obs.index = [f"c{cell}" for cell in range(len(obs))]
    matrix = sparse.csr_matrix(dealt.transpose(0, 2, 1).reshape(len(obs), -1).astype("f4"))
    return anndata.AnnData(matrix, obs, pd.DataFrame(index=sums.columns))


def with_a_new_type(cells, **options):
    """Type E is type A but for 20 genes, which no other cell has and no component weighs."""
    adata = typed_cells(cells, genes=1500, **options)
    rng = np.random.default_rng(2)
    is_new = (adata.obs["cell_type"] == "A").to_numpy() & (rng.random(cells) < 0.5)
    counts = adata.X.toarray()
    counts[:, -20:] = rng.poisson(np.where(is_new[:, None], 8, 0.01), (cells, 20))
    adata.X = sparse.csr_matrix(counts)
    return adata, is_new
