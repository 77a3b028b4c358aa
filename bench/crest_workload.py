"""crest_workload.py crest IN OUT pca|map: the benchmark's stages, done with CREST.

CREST writes no h5ad, so OUT gets only the embeddings. That counts in its favour.
"""

import sys

import crest
import h5py
import polars


def main(source: str, target: str, work: str) -> None:
    cells = crest.read_h5ad(source)
    crest.pp.calculate_qc_metrics(cells, mito_prefix="MT-")
    healthy = polars.col("n_genes_by_counts").ge(200) & polars.col("pct_counts_mt").le(20)
    cells = crest.pp.filter_genes(cells.filter_cells(healthy), min_cells=3)
    crest.pp.normalize_total(cells, target_sum=1e4)
    crest.pp.log1p(cells)
    crest.pp.highly_variable_genes(cells, flavor="seurat", n_top_genes=2000)
    crest.pp.scale(cells, max_value=10)
    crest.tl.pca(cells, n_comps=50)
    if work == "map":
        crest.pp.neighbors(cells, n_neighbors=15)
        crest.tl.leiden(cells, resolution=1)
        crest.tl.umap(cells)
    with h5py.File(target, "w") as file:
        file.update({f"obsm/{key}": values for key, values in cells.obsm.items()})


if __name__ == "__main__":
    main(*sys.argv[2:])
