"""What `scpipe run` writes: every option, on every route, in a form that anndata saves again."""

import os
import subprocess
import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from support.counts import make_counts
from support.h5ad import assert_identical

FILTER = {"filter_cells": {"where": ["age < 70"]}}
LOGGED = [FILTER, {"normalize_total": {"target_sum": 1000}}, "log1p"]
CLUSTERED = ["qc_metrics", *LOGGED, "scale", {"pca": {"n_comps": 10}}, "kmeans"]
INDEX_ARRAYS = ("indices", "indptr")

# Ranks but the first find an empty folder in place of `out`, as on hosts with disks of their own.
HIDE_OUT = 'mount -t tmpfs none out && exec "$@"'
SEPARATE_DISKS = [
    *["sh", "-c", '[ "$OMPI_COMM_WORLD_RANK" = 0 ] && shift 6; exec "$@"', "sh"],
    *["unshare", "--mount", "sh", "-c", HIDE_OUT, "sh"],
]


def read(path):
    """Requires that anndata opens the file and saves it again without a warning."""
    with warnings.catch_warnings(action="error"):
        anndata.read_h5ad(path).write_h5ad(path.with_name("saved again"))
        path.with_name("saved again").unlink()
        return anndata.read_h5ad(path)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.fixture(scope="module")
def counts():
    return make_counts(1500, 300)


@pytest.fixture(scope="module")
def shards(counts, tmp_path_factory):
    """Uneven shards, of which one is empty and one loses every cell to FILTER."""
    folder = tmp_path_factory.mktemp("shards")
    counts.obs.iloc[1000:1010, counts.obs.columns.get_loc("age")] = 75
    bounds = {"a": (0, 1000), "b": (1000, 1000), "c": (1000, 1010), "d": (1010, 1500)}
    return [counts.rows(slice(*rows)).write(folder / f"{n}.h5ad") for n, rows in bounds.items()]


@pytest.fixture(scope="module")
def expected(counts, shards):
    cells = counts.rows(counts.obs.age.to_numpy() < 70).to_anndata()
    values = {"counts": cells.X.toarray()}
    sc.pp.normalize_total(cells, target_sum=1000)
    sc.pp.log1p(cells)
    values["unscaled"] = cells.X.toarray()
    values["final"] = sc.pp.scale(values["unscaled"].astype(float))
    return cells.obs_names.tolist(), values


@pytest.mark.parametrize("keep_counts", [False, True])
@pytest.mark.parametrize("x", ["final", "unscaled", "counts", "none"])
def test_x_and_keep_counts(scpipe, shards, expected, backend, x, keep_counts):
    names, values = expected
    config = {"input": shards, "output": {"x": x, "keep_counts": keep_counts}, "stages": CLUSTERED}
    cells = read(scpipe.run(config, backend=backend).output)
    assert cells.obs_names.tolist() == names
    assert cells.obsm["X_pca"].shape == (len(names), 10)
    assert cells.uns["scpipe"]["x"] == x
    if x == "none":
        assert cells.X is None
    else:
        assert sparse.issparse(cells.X) == (x != "final")
        np.testing.assert_allclose(dense(cells.X), values[x], rtol=1e-5, atol=1e-5)
    assert ("counts" in cells.layers) == keep_counts
    if keep_counts:
        assert np.array_equal(cells.layers["counts"].toarray(), values["counts"])


@pytest.mark.parametrize(("ranks", "compression"), [(1, "none"), (3, "gzip")])
def test_the_counts_share_the_indices_of_x(scpipe, shards, expected, ranks, compression):
    output = {"x": "unscaled", "keep_counts": True, "compression": compression}
    path = scpipe.run({"input": shards, "output": output, "stages": LOGGED}, ranks=ranks).output
    counts = expected[1]["counts"]
    with h5py.File(path, "r+") as file:
        assert all(file[f"X/{name}"] == file[f"layers/counts/{name}"] for name in INDEX_ARRAYS)
        lazy = anndata.io.sparse_dataset(file["layers/counts"])
        assert np.array_equal(lazy[500:900].toarray(), counts[500:900])
        del file["X"]
        anndata.io.write_elem(file, "X", sparse.csr_matrix(counts.shape))
    backed = anndata.read_h5ad(path, backed="r")
    assert np.array_equal(backed.layers["counts"].toarray(), counts)


def test_counts_with_other_zeros_than_x_have_their_own_indices(scpipe):
    counts = make_counts(200, 100).to_anndata()
    logged = counts.copy()
    sc.pp.normalize_total(logged, target_sum=1000)
    sc.pp.log1p(logged)
    # As many entries in each row, in other places.
    logged.layers["counts"] = sparse.csr_matrix(np.roll(counts.X.toarray(), 1, axis=1))
    logged.write_h5ad(scpipe.folder / "in.h5ad")
    found = read(scpipe.run({"input": "in.h5ad", "output": {"keep_counts": True}}).output)
    assert (found.X != logged.X).nnz == (found.layers["counts"] != logged.layers["counts"]).nnz == 0


def test_no_output(scpipe, shards):
    result = scpipe.run({"input": shards, "output": "none", "stages": CLUSTERED})
    assert list(scpipe.folder.iterdir()) == [result.config]


def test_the_flag_overrides_the_path_and_makes_folders(scpipe, shards, expected):
    result = scpipe.run({"input": shards, "stages": LOGGED}, "--output", "new folder/é/x.h5ad")
    assert read(result.output).obs_names.tolist() == expected[0]
    assert not list(scpipe.folder.glob("*.h5ad"))


def test_rows_can_be_sliced_without_loading_the_file(scpipe, shards, expected):
    output = {"x": "counts", "compression": "gzip"}
    result = scpipe.run({"input": shards, "output": output, "stages": LOGGED}, ranks=2)
    backed = anndata.read_h5ad(result.output, backed="r")
    assert np.array_equal(backed.X[500:900].toarray(), expected[1]["counts"][500:900])
    assert backed.file["X/indices"].dtype == backed.file["X/indptr"].dtype == np.int32


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_gzip_changes_only_the_size(scpipe, shards, ranks):
    def run(compression, **launch):
        output = {"compression": compression, "keep_counts": True}
        return scpipe.run({"input": shards, "output": output, "stages": CLUSTERED}, **launch).output

    plain, packed = run("none"), run("gzip", ranks=ranks)
    assert_identical(packed, plain)
    read(packed)
    assert packed.stat().st_size < 0.7 * plain.stat().st_size
    with h5py.File(packed) as file:
        for key in ("X", "layers/counts/data", "layers/counts/indices", "obsm/X_pca", "obs/age"):
            assert file[key].compression == "gzip"


@pytest.mark.parametrize(("ranks", "compression"), [(1, "none"), (3, "none"), (4, "gzip")])
def test_a_file_for_each_shard(scpipe, shards, ranks, compression):
    config = {"input": shards, "output": {"keep_counts": True}, "stages": CLUSTERED}
    whole = scpipe.run(config).read()
    config["output"] |= {"path": "out/{shard}/cells.h5ad", "compression": compression}
    scpipe.run(config, ranks=ranks)
    assert len([path for path in scpipe.folder.glob("out/**/*") if path.is_file()]) == 4
    parts = [read(scpipe.folder / f"out/{name}/cells.h5ad") for name in "abcd"]
    assert [part.n_obs > 0 for part in parts] == [True, False, False, True]
    first = 0
    for part in parts:
        rows = slice(first, first + part.n_obs)
        first = rows.stop
        assert np.array_equal(part.X, whole.X[rows])
        assert np.array_equal(dense(part.layers["counts"]), dense(whole.layers["counts"][rows]))
        assert np.array_equal(part.obsm["X_pca"], whole.obsm["X_pca"][rows])
        assert np.array_equal(part.varm["PCs"], whole.varm["PCs"])
        pd.testing.assert_frame_equal(part.obs, whole.obs[rows], check_index_type=part.n_obs > 0)
        pd.testing.assert_frame_equal(part.var, whole.var)
    assert first == whole.n_obs


def test_more_files_than_may_be_open(scpipe):
    scpipe.command("simulate", "--cells", 600, "--genes", 20, "--shards", 300, "--output", "in")
    config = {"input": "in/*.h5ad", "output": "{shard}/out.h5ad", "stages": ["log1p"]}
    scpipe.run(config | {"resources": {"threads": 2}}, ranks=2, wrapper=["prlimit", "--nofile=128"])
    assert len(list(scpipe.folder.glob("*/out.h5ad"))) == 300
    assert read(scpipe.folder / "shard-299/out.h5ad").obs_names.tolist() == [
        "cell598-0",
        "cell599-0",
    ]


@pytest.mark.parametrize("name", ["all", "{shard}"])
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_ranks_that_cannot_see_the_output_send_their_rows(scpipe, shards, name, compression):
    folder = scpipe.folder / "out"
    folder.mkdir()
    probe = [*SEPARATE_DISKS, "true"]
    if subprocess.run(probe, cwd=scpipe.folder, capture_output=True, check=False).returncode:
        pytest.skip("mounting is not allowed")

    def run(place, **launch):
        output = {"path": f"{place}/{name}.h5ad", "compression": compression, "keep_counts": True}
        scpipe.run({"input": shards, "output": output, "stages": CLUSTERED}, **launch)
        return sorted(os.listdir(scpipe.folder / place))

    files = run("alone")
    assert run("out", ranks=3, wrapper=SEPARATE_DISKS) == files
    for file in files:
        assert_identical(folder / file, scpipe.folder / "alone" / file)


@pytest.mark.parametrize("ranks", [1, 3])
def test_columns_keep_their_types(scpipe, counts, ranks):
    cells = counts.to_anndata()
    number = np.arange(cells.n_obs)
    late_hole = number == cells.n_obs - 1  # only the last rank has a missing value
    cells.obs = pd.DataFrame(
        {
            "flag": number % 2 == 0,
            "small": number.astype(np.uint8),
            "large": number + 2**60,
            "ratio": np.where(late_hole, np.nan, number / 7).astype(np.float32),
            "count": pd.arrays.IntegerArray(number.astype(np.int16), late_hole),
            "verdict": pd.arrays.BooleanArray(number % 3 == 0, late_hole),
            "barcode": [f"é{i}" for i in number],
            "dose": pd.Categorical.from_codes(number % 3 - 1, [10.0, 0.5], ordered=True),
            "well": pd.Categorical.from_codes(number % 200, [f"w{i}" for i in range(200)]),
        },
        index=cells.obs_names.rename("cell"),
    )
    cells.obs["note"] = pd.array(np.where(late_hole, None, "fine"), dtype="string")
    with anndata.settings.override(allow_write_nullable_strings=True):
        cells.write_h5ad(scpipe.folder / "in.h5ad", convert_strings_to_categoricals=False)

    result = scpipe.run({"input": "in.h5ad", "stages": []}, ranks=ranks)
    obs = read(result.output).obs
    assert obs.note.isna().tolist() == late_hole.tolist()
    assert obs.note.cat.categories.tolist() == ["fine"]
    pd.testing.assert_frame_equal(obs.drop(columns="note"), cells.obs.drop(columns="note"))
    with h5py.File(result.output) as file:
        assert (file["obs/dose/codes"].dtype, file["obs/well/codes"].dtype) == (np.int8, np.int16)


@pytest.mark.parametrize("ranks", [1, 3])
def test_odd_names_and_text(scpipe, counts, ranks):
    cells = counts.rows(slice(None))
    cells.obs = cells.obs.rename(columns={"age": "CD4/CD8"}).assign(CD4_CD8=1, note="plain")
    path = cells.write(scpipe.folder / "in.h5ad")
    with h5py.File(path, "r+") as file:
        file["obs/note"][-1] = b"caf\xe9"
        file["obs/_index"][-1] = b"cell\xff"
        file["var"].attrs["column-order"] = ["symbol", "ribo", "_index"]

    stages = ["log1p", {"pca": {"n_comps": 5}}, {"kmeans": {"key_added": "k/8"}}]
    result = scpipe.run({"input": path, "stages": stages}, ranks=ranks)
    written = read(result.output)
    assert written.obs["CD4_CD8-1"].tolist() == counts.obs.age.tolist()
    assert set(written.obs["CD4_CD8"]) == {1}
    assert written.obs["k_8"].nunique() == 8
    assert written.obs.note.iloc[-2:].tolist() == ["plain", "caf\\xe9"]
    assert written.obs_names[-1] == "cell\\xff"
    assert written.var_names.tolist() == counts.var.index.tolist()
    for warning in ("'CD4/CD8' in obs", "'k/8' in obs", "obs/note has", "a cell's name has"):
        assert result.warnings.count(warning) == 1, result.log
