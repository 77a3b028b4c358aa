"""Replays a list of stages with scanpy in float64, and compares scpipe's output with the result."""

import warnings
from dataclasses import dataclass
from functools import partial
from unittest import mock

import anndata
import numpy as np
import pandas as pd
import scanpy as sc
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

# On matrices this small, BLAS's threads only spin on the cores that scpipe needs.
threadpoolctl.threadpool_limits(1)

ALIASES = {"calculate_qc_metrics": "qc_metrics", "hvg": "highly_variable_genes"}


def dense(matrix):
    return np.array(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=np.float64)


def with_exact_means(adata, by, func):
    """Stands in for the aggregate that scanpy's seurat_v3 calls for each batch's moments.

    That one keeps a running mean, whose rounding parts genes with equal totals. The loess puts its
    knots by such ties, so scanpy's own answer changes with the order of the cells.
    """
    moments = sc.get.aggregate(adata, by, func)
    moments.layers["mean"] = sc.get.aggregate(adata, by, "mean").layers["mean"]
    return moments


@dataclass
class Decomposition:
    """What a pca stage saw."""

    values: pd.DataFrame  # centred if the stage centres
    eigenvalues: np.ndarray  # all of them


@dataclass
class Clustering:
    """What a kmeans stage saw."""

    points: pd.DataFrame
    n_clusters: int


class Replay:
    """One method a stage, with the stage's options. `where` goes to pandas' eval."""

    def __init__(self, counts, stages):
        self.adata = counts.to_anndata() if hasattr(counts, "to_anndata") else counts.copy()
        self.adata.X = sparse.csr_matrix(self.adata.X, dtype=np.float64)
        self.adata.X.eliminate_zeros()
        self.adata.layers["counts"] = self.adata.X.copy()
        self.set_aside = []  # the genes that `subset` has dropped, as they were then
        self.decompositions = {}
        self.clusterings = {}
        # Whether a gene or cell was so near a cut-off that rounding may decide its fate.
        self.has_near_tie = False
        for stage in stages:
            self.apply(stage)

    def apply(self, stage):
        ((name, options),) = ({stage: {}} if isinstance(stage, str) else stage).items()
        options = {key: value for key, value in (options or {}).items() if key != "id"}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            getattr(self, ALIASES.get(name, name))(**options)

    def whole(self, layer):
        """The cells that are left, with the genes that were set aside."""
        parts = [self.adata, *(part[self.adata.obs_names] for part in self.set_aside)]
        values = sparse.hstack([sparse.csr_matrix(part.layers[layer]) for part in parts], "csr")
        var = pd.concat([part.var for part in parts], join="inner")
        return anndata.AnnData(values, self.adata.obs.copy(), var)

    def qc_metrics(self, qc_vars=(), percent_top=None, **options):
        on_counts = options.get("expr_type", "counts") == "counts"
        measured = self.whole("counts") if on_counts else self.adata
        var = measured.var
        for name, rule in qc_vars.items() if isinstance(qc_vars, dict) else ():
            texts = var.index if isinstance(rule, str) else var[rule["column"]]
            var[name] = np.array(
                texts.str.contains(rule if isinstance(rule, str) else rule["match"])
            )
        sc.pp.calculate_qc_metrics(
            measured, qc_vars=list(qc_vars), percent_top=percent_top, inplace=True, **options
        )
        self.adata.obs = measured.obs
        for name, column in measured.var.iloc[: self.adata.n_vars].items():
            self.adata.var[name] = column

    def filter_cells(self, where=(), **bounds):
        for name, bound in bounds.items():
            kept, numbers = sc.pp.filter_cells(self.whole("counts").X, **{name: bound})
            self.adata.obs["n_" + name[4:]] = numbers
            self.adata = self.adata[kept].copy()
        for condition in where:
            self.adata = self.adata[self.adata.obs.eval(condition).to_numpy()].copy()

    def filter_genes(self, where=(), **bounds):
        for name, bound in bounds.items():
            kept, numbers = sc.pp.filter_genes(self.adata.layers["counts"], **{name: bound})
            self.adata.var["n_" + name[4:]] = numbers
            self.adata = self.adata[:, kept].copy()
        for condition in where:
            self.adata = self.adata[:, self.adata.var.eval(condition).to_numpy()].copy()

    def on_all_genes(self, transform, **options):
        if not self.set_aside or "unscaled" in self.adata.layers:
            transform(self.adata, **options)
            return
        parts = [self.adata, *(part[self.adata.obs_names].copy() for part in self.set_aside)]
        whole = anndata.AnnData(sparse.hstack([part.X for part in parts], "csr"), self.adata.obs)
        transform(whole, **options)
        first = 0
        for part in parts:
            part.X = whole.X[:, first : first + part.n_vars]
            first += part.n_vars
        self.adata.obs, self.set_aside = whole.obs, parts[1:]
        self.adata.uns.update(whole.uns)

    def normalize_total(self, **options):
        self.on_all_genes(sc.pp.normalize_total, **options)

    def log1p(self, **options):
        self.on_all_genes(sc.pp.log1p, **options)

    def highly_variable_genes(self, subset=False, **options):
        on_counts = options.get("flavor", "").startswith("seurat_v3")
        with (
            mock.patch("scanpy.preprocessing._highly_variable_genes.aggregate", with_exact_means),
            # numpy's default order of ties depends on the processor.
            mock.patch("numpy.argsort", partial(np.argsort, kind="stable")),
        ):
            layer = "counts" if on_counts else None
            sc.pp.highly_variable_genes(self.adata, layer=layer, **options)
        score = self.adata.var["variances_norm" if on_counts else "dispersions_norm"]
        chosen = self.adata.var["highly_variable"]
        closest = np.abs(score[chosen].to_numpy()[:, None] - score[~chosen].to_numpy())
        self.has_near_tie |= bool((closest < 1e-5).any())
        if on_counts:
            self.look_for_tied_ranks(**options)
        if subset:
            self.set_aside.append(self.adata[:, ~chosen.to_numpy()].copy())
            self.adata = self.adata[:, chosen.to_numpy()].copy()

    def look_for_tied_ranks(self, batch_key=None, n_top_genes=2000, **options):
        """Genes with the same sums tie in a batch, and scanpy ranks them in no fixed order."""
        obs = self.adata.obs
        batches = obs[batch_key] if batch_key else pd.Series(0, obs.index)
        for batch in batches.unique():
            cells = self.adata[(batches == batch).to_numpy()].copy()
            table = sc.pp.highly_variable_genes(cells, layer="counts", inplace=False, **options)
            top = table["variances_norm"].nlargest(n_top_genes + 1)
            self.has_near_tie |= bool((top.diff().abs() < 1e-9).any())

    def scale(self, **options):
        if "unscaled" not in self.adata.layers:
            self.adata.layers["unscaled"] = self.adata.X.copy()
        sc.pp.scale(self.adata, **options)

    def pca(self, **options):
        options.pop("svd_solver", None)
        sc.pp.pca(self.adata, svd_solver="arpack", dtype="float64", **options)
        key = options.get("key_added")
        mask = self.adata.uns[key or "pca"]["params"]["mask_var"]
        used = self.adata if mask is None else self.adata[:, self.adata.var[mask].to_numpy()]
        values = pd.DataFrame(dense(used.X), used.obs_names, used.var_names)
        if options.get("zero_center", True):
            values -= values.mean()
        eigenvalues = np.linalg.svd(values, compute_uv=False) ** 2 / (len(values) - 1)
        keys = (key, key, key) if key else ("X_pca", "PCs", "pca")
        self.decompositions[keys] = Decomposition(values, eigenvalues)

    def kmeans(self, n_clusters=8, use_rep="X_pca", n_pcs=None, key_added="kmeans", **_):
        points = dense(self.adata.X if use_rep == "X" else self.adata.obsm[use_rep][:, :n_pcs])
        self.clusterings[key_added] = Clustering(
            pd.DataFrame(points, self.adata.obs_names), n_clusters
        )

    def flag_outliers(self, nmads, by=None, key_added="outlier"):
        obs = self.adata.obs
        flagged = np.zeros(len(obs), dtype=bool)
        groups = obs[by] if by else np.zeros(len(obs))
        for column, rule in nmads.items():
            sides = rule if isinstance(rule, dict) else {"above": rule, "below": rule}
            values = obs[column].astype(np.float64)
            distance = values - values.groupby(groups, observed=True).transform("median")
            mad = distance.abs().groupby(groups, observed=True).transform("median")
            for side, count in sides.items():
                excess = (distance if side == "above" else -distance) - count * mad
                flagged |= ((excess > 0) & (mad > 0)).to_numpy()
                self.has_near_tie |= bool(((excess.abs() < 1e-5 * mad) & (excess != 0)).any())
        obs[key_added] = flagged

    def assert_matches(self, output, x="final", keep_counts=False):
        expected = self.adata
        assert list(output.obs_names) == list(expected.obs_names)
        assert list(output.var_names) == list(expected.var_names)
        assert_frames_match(output.obs.drop(columns=list(self.clusterings)), expected.obs)
        assert_frames_match(output.var, expected.var)

        if x == "none":
            assert output.X is None
        else:
            assert_allclose(dense(output.X), dense(expected.layers.get(x, expected.X)), 1e-4, 2e-5)
        assert ("counts" in output.layers) == keep_counts
        if keep_counts:
            assert_array_equal(dense(output.layers["counts"]), dense(expected.layers["counts"]))

        assert set(output.obsm) == set(expected.obsm)
        assert set(output.varm) == set(expected.varm)
        for key in expected.uns.keys() & {"log1p", "hvg"}:
            assert without_none(output.uns[key]) == without_none(expected.uns[key])
        for keys, seen in self.decompositions.items():
            assert_pca_matches(output, expected, keys, seen)
        for key, seen in self.clusterings.items():
            assert_converged(output.obs[key], seen)


def without_none(mapping):
    return {key: value for key, value in mapping.items() if value is not None}


def assert_frames_match(frame, expected):
    assert set(frame) == set(expected)
    for name, wanted in expected.items():
        column = frame[name]
        if not pd.api.types.is_numeric_dtype(wanted):
            assert column.astype(object).equals(wanted.astype(object)), name
        elif wanted.dtype.kind == "f":
            # These are differences of nearly equal numbers, over a small spread.
            tolerances = (1e-3, 1e-3) if name.endswith("_norm") else (1e-4, 1e-6)
            assert_allclose(column.astype(np.float64), wanted, *tolerances, err_msg=name)
        else:
            assert column.dtype.kind == wanted.dtype.kind, name
            assert_array_equal(column, wanted, err_msg=name)


def assert_pca_matches(output, expected, keys, seen):
    in_obsm, in_varm, in_uns = keys
    record, wanted = output.uns[in_uns], expected.uns[in_uns]
    assert without_none(record["params"]) == without_none(wanted["params"])
    top = seen.eigenvalues[0]
    assert_allclose(record["variance"], wanted["variance"], 1e-4, 1e-7 * top)
    assert_allclose(record["variance_ratio"], wanted["variance_ratio"], 1e-4, 1e-7)

    # A residual of r may turn an eigenvector by r over the gap to the next eigenvalue.
    scores, loadings = dense(output.obsm[in_obsm]), dense(output.varm[in_varm])
    assert scores.shape == expected.obsm[in_obsm].shape
    count = scores.shape[1]
    steps = np.abs(np.diff(seen.eigenvalues, prepend=np.inf, append=0))
    gaps = np.minimum(steps[:-1], steps[1:])[:count] + 1e-300
    turn = (1e-4 * seen.eigenvalues[:count] + 1e-6 * top) / gaps + 1e-5
    sign = np.sign((loadings * expected.varm[in_varm]).sum(axis=0))
    assert (np.linalg.norm(loadings * sign - expected.varm[in_varm], axis=0) <= turn).all()
    error = np.linalg.norm(scores * sign - expected.obsm[in_obsm], axis=0)
    assert (error <= turn * np.sqrt(top * len(seen.values))).all()

    used = output.var_names.isin(seen.values.columns)
    assert not loadings[~used].any()
    if used.sum() == seen.values.shape[1]:  # no later stage has dropped any of them
        basis = loadings[used]
        assert_allclose(basis.T @ basis, np.eye(count), atol=1e-5)
        projected = seen.values.loc[output.obs_names].to_numpy() @ basis
        assert_allclose(scores, projected, 1e-4, 1e-4 * np.sqrt(top))


def assert_converged(labels, seen):
    """Clusterings differ by their start, but in each a cell is nearest to its own centre."""
    assert set(labels.cat.categories) <= {str(number) for number in range(seen.n_clusters)}
    assert not labels.isna().any()
    if len(labels) < len(seen.points):  # a later filter has taken some of the cells away
        return
    centres = seen.points.groupby(labels.astype(int)).mean()
    assert len(centres) == seen.n_clusters
    distances = ((seen.points.to_numpy()[:, None] - centres.to_numpy()) ** 2).sum(axis=2)
    assert (distances.argmin(axis=1) == labels.astype(int)).mean() >= 0.99


def check_run(scpipe, counts, stages, output=None, **launch):
    """Runs the stages on these counts, requires scanpy's answer, and returns the run's result."""
    output = output or {}
    config = {
        "input": counts.write(scpipe.folder / "in.h5ad"),
        "output": output,
        "stages": stages,
    }
    result = scpipe.run(config, **launch)
    Replay(counts, stages).assert_matches(result.read(), **output)
    return result
