"""scanpy_later_stages.py scanpy IN OUT: times the Python counterpart of each later stage.

OUT gets only uns/seconds. Each call is first made on a few cells, so that numba's compiling
isn't counted.
"""

import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import anndata
import h5py
import harmonypy
import scanpy as sc
from cases import PREPARE, REDUCE, SCORED_GENES, STANDARD
from scverse_workload import Replay

WARM_UP_CELLS = 5000  # enough for sc.pp.neighbors to choose as it does for many


def time_all(counts: Any) -> dict[str, float]:
    seconds = {}

    def timed(name: str, call: Callable[..., object], *arguments: Any, **options: Any) -> None:
        start = time.perf_counter()
        call(*arguments, **options)
        seconds[name] = time.perf_counter() - start

    scored = list(counts.var_names[SCORED_GENES])
    logged = Replay("scanpy", counts).run(PREPARE, keep_counts=True)
    timed(
        "pearson_residuals",
        sc.experimental.pp.highly_variable_genes,
        logged,
        n_top_genes=2000,
        layer="counts",
    )
    timed("aggregate", sc.get.aggregate, logged, ["cell_type", "batch"], "sum", layer="counts")
    del logged.layers["counts"]
    timed("score_genes", sc.tl.score_genes, logged, scored)
    chosen = Replay("scanpy", logged.copy()).run([STANDARD[len(PREPARE)]])
    reduced = Replay("scanpy", chosen.copy()).run(REDUCE)
    timed("regress_out", sc.pp.regress_out, chosen, ["total_counts", "pct_counts_mt"])
    logged.obs["kmeans"] = reduced.obs["kmeans"]
    timed("t-test", sc.tl.rank_genes_groups, logged, "kmeans", method="t-test")
    timed("wilcoxon", sc.tl.rank_genes_groups, logged, "kmeans", method="wilcoxon")
    timed("harmony", harmonypy.run_harmony, reduced.obsm["X_pca"], reduced.obs, "batch")
    timed("neighbors", sc.pp.neighbors, reduced, transformer="pynndescent")
    timed("leiden", sc.tl.leiden, reduced, flavor="igraph", n_iterations=2)
    timed("umap", sc.tl.umap, reduced)
    return seconds


def main(source: str, target: str) -> None:
    warnings.simplefilter("ignore")
    counts = anndata.read_h5ad(source)
    time_all(counts[:WARM_UP_CELLS].copy())
    with h5py.File(target, "w") as file:
        for name, seconds in time_all(counts).items():
            file[f"uns/seconds/{name}"] = seconds


if __name__ == "__main__":
    main(*sys.argv[2:])
