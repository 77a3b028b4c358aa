"""scverse_workload.py scanpy|rapids_singlecell IN OUT CASE: a case's stages in that library.

Stages are named after scanpy's calls and take their options, so most are passed on as they are.
"""

import importlib
import sys
from typing import Any

import anndata
import pandas as pd
from cases import CASES, Stage


class Replay:
    """Has a method for each stage whose call differs from it."""

    def __init__(self, library: str, cells: Any) -> None:
        self.library = importlib.import_module(library)
        self.on_gpu = library == "rapids_singlecell"
        self.cells = cells
        self.all_genes: Any = None
        self.unscaled: Any = None
        if self.on_gpu:
            self.library.get.anndata_to_GPU(cells)

    def run(self, stages: list[Stage], keep_counts: bool = False) -> Any:
        """Returns the cells with unscaled values, as the benchmark's outputs have them."""
        calls = [(s, {}) if isinstance(s, str) else next(iter(s.items())) for s in stages]
        tests = any(name == "rank_genes_groups" for name, _ in calls)
        for name, options in calls:
            if name == "normalize_total" and (
                keep_counts or any(later.get("flavor") == "seurat_v3" for _, later in calls)
            ):
                self.cells.layers["counts"] = self.cells.X.copy()
            if name == "highly_variable_genes" and tests:
                self.all_genes = self.cells
            if hasattr(self, name):
                getattr(self, name)(**options)
            else:
                module = self.library.pp if hasattr(self.library.pp, name) else self.library.tl
                getattr(module, name)(self.cells, **options)
        if self.unscaled is not None:
            self.cells.X = None
            self.cells.X = self.unscaled
        if not keep_counts:
            self.cells.layers.pop("counts", None)
        if self.on_gpu:
            self.library.get.anndata_to_CPU(self.cells, convert_all=True)
        return self.cells

    def qc_metrics(self, qc_vars: dict[str, str]) -> None:
        for name, pattern in qc_vars.items():
            self.cells.var[name] = self.cells.var_names.str.contains(pattern)
        options = {} if self.on_gpu else {"percent_top": None, "inplace": True}
        self.library.pp.calculate_qc_metrics(self.cells, qc_vars=list(qc_vars), **options)

    def filter_cells(self, min_genes: int, where: list[str]) -> None:
        conditions = " and ".join([f"n_genes_by_counts >= {min_genes}", *where])
        self.cells = self.cells[self.cells.obs.eval(conditions)].copy()

    def highly_variable_genes(self, subset: bool, **options: Any) -> None:
        layer = "counts" if options.get("flavor") == "seurat_v3" else None
        self.library.pp.highly_variable_genes(self.cells, layer=layer, **options)
        if subset:
            self.cells = self.cells[:, self.cells.var["highly_variable"]].copy()

    def scale(self, **options: Any) -> None:
        self.unscaled = self.cells.X.copy()
        self.library.pp.scale(self.cells, **options)

    def pca(self, **options: Any) -> None:
        self.library.pp.pca(self.cells, svd_solver="covariance_eigh", **options)

    def kmeans(self, n_clusters: int) -> None:
        if self.on_gpu:
            self.library.tl.kmeans(self.cells, n_clusters)
            return
        model = importlib.import_module("sklearn.cluster").KMeans(n_clusters, random_state=0)
        self.cells.obs["kmeans"] = pd.Categorical(model.fit_predict(self.cells.obsm["X_pca"]))

    def harmony(self, key: str) -> None:
        if self.on_gpu:
            self.library.pp.harmony_integrate(self.cells, key)
            return
        run = importlib.import_module("harmonypy").run_harmony
        self.cells.obsm["X_pca_harmony"] = run(self.cells.obsm["X_pca"], self.cells.obs, key).Z_corr

    def leiden(self) -> None:
        options = {} if self.on_gpu else {"flavor": "igraph", "n_iterations": 2}
        self.library.tl.leiden(self.cells, **options)

    def rank_genes_groups(self, groupby: str, **options: Any) -> None:
        tested = self.cells if self.all_genes is None else self.all_genes
        tested.obs[groupby] = self.cells.obs[groupby]
        self.library.tl.rank_genes_groups(tested, groupby, **options)
        self.cells.uns["rank_genes_groups"] = tested.uns["rank_genes_groups"]


def main(library: str, source: str, target: str, name: str) -> None:
    case = next(case for case in CASES if case.name == name)
    replay = Replay(library, anndata.read_h5ad(source))
    cells = replay.run(case.stages, case.output.get("keep_counts", False))
    if case.x == "none":
        cells.X = None
    cells.write_h5ad(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
