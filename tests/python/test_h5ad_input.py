"""h5ad files of every age and writer."""

import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support.counts import counts_of, make_counts
from support.reading import assert_same_counts, assert_same_values, listed, unchanged

COUNTS = make_counts(400, 300)
TEXT = h5py.string_dtype()
VALUES = np.array([[1, 0, 2], [0, 0, 3], [4, 5, 0], [0, 6, 0]], "f4")


def put_sparse(file, key, matrix, old=False):
    group = file.create_group(key)
    if old:
        group.attrs.update(h5sparse_format=matrix.format, h5sparse_shape=matrix.shape)
    else:
        group.attrs.update({"encoding-type": f"{matrix.format}_matrix", "shape": matrix.shape})
    for part in ("data", "indices", "indptr"):
        group[part] = getattr(matrix, part)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("form", ["csr", "csc", "dense"])
def test_forms_with_rows_left_out(scpipe, tmp_path, form, compression):
    path = COUNTS.write(tmp_path / "in.h5ad", form, compression=compression)
    assert_same_counts(scpipe.run(unchanged(path), ranks=3).read(), COUNTS)
    few = unchanged(path, [{"filter_cells": {"where": ["age < 25"]}}])
    assert_same_counts(scpipe.run(few).read(), COUNTS.rows(COUNTS.obs["age"].to_numpy() < 25))


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_unsorted_repeated_and_zero_entries(scpipe, tmp_path, form):
    path = counts_of(np.ones((3, 3))).write(tmp_path / "in.h5ad")
    parts = ([1, 2, 0, 70_000, 0.5, 8], [2, 0, 1, 1, 1, 0], [0, 3, 3, 6])
    matrix = getattr(sparse, f"{form}_matrix")(parts, shape=(3, 3))
    with h5py.File(path, "r+") as file:
        del file["X"]
        put_sparse(file, "X", matrix)
    result = scpipe.run(unchanged(path)).read()
    assert_same_values(result.X, matrix)
    assert result.X.nnz == 4


def test_a_csc_matrix_of_several_parts(scpipe, tmp_path):
    values = np.random.default_rng(0).integers(8, size=(2500, 2000), dtype="u1")
    path = counts_of(values).write(tmp_path / "in.h5ad", "csc")
    assert_same_values(scpipe.run(unchanged(path), ranks=2).read().X, values)


@pytest.fixture
def rich(tmp_path):
    """A file from anndata with a column of each kind, and something in every slot."""
    adata = counts_of(VALUES).to_anndata()
    adata.raw = anndata.AnnData(np.hstack([VALUES, VALUES]), var={"symbol": list("uvwxyz")})
    adata.obs["count"] = pd.array([1, None, 3, 4], "Int32")
    adata.obs["flag"] = pd.array([True, False, None, True], "boolean")
    adata.obs["note"] = pd.array(["007", None, "", "naïve"], "string")
    adata.obs["dose"] = pd.Categorical([10, 5, None, 10], [10, 5], ordered=True)
    adata.obs["score"] = [0.5, np.nan, 1.5, 2.5]
    adata.obs["plain"] = [True, False, False, True]
    adata.obs.index.name = "barcode"
    adata.layers["spliced"] = sparse.csc_matrix(VALUES * 2)
    adata.obsm["embedding"] = np.arange(8.0).reshape(4, 2)
    adata.obsm["sparse"] = sparse.csc_matrix(VALUES)
    adata.obsm["frame"] = pd.DataFrame({"a": [1, 2, 3, 4]}, index=adata.obs_names)
    adata.obsp["graph"] = sparse.csr_matrix(np.arange(16.0).reshape(4, 4))
    adata.varm["loadings"] = np.arange(6.0).reshape(3, 2)
    adata.varp["links"] = sparse.csr_matrix(np.eye(3))
    records = np.array([("a", 1.5), ("b", 2.5)], [("name", "U1"), ("score", "f4")])
    adata.uns = {"none": None, "nested": {"text": "é", "number": 3, "ranks": records}}
    with anndata.settings.override(allow_write_nullable_strings=True):
        adata.write_h5ad(tmp_path / "rich.h5ad", convert_strings_to_categoricals=False)
    return adata, tmp_path / "rich.h5ad"


def test_every_kind_of_column_and_element(scpipe, rich):
    adata, path = rich
    result = scpipe.run(unchanged(path)).read()
    assert_same_counts(result, adata)
    assert result.obs.index.name == "barcode"
    for name in adata.obs:
        assert listed(result.obs[name]) == listed(adata.obs[name]), name
    for name in ["count", "flag", "dose", "score", "plain"]:
        assert result.obs[name].dtype == adata.obs[name].dtype, name
    for slot in ["layers", "obsm", "obsp", "varm", "varp"]:
        for key, element in getattr(adata, slot).items():
            assert_same_values(getattr(result, slot)[key], element)
    assert_same_counts_of_raw(result.raw, adata.raw)
    nested = result.uns["nested"]
    assert (result.uns["none"], nested["text"], nested["number"]) == (None, "é", 3)
    assert nested["ranks"].tolist() == [("a", 1.5), ("b", 2.5)]


def assert_same_counts_of_raw(result, raw):
    assert_same_values(result.X, raw.X)
    assert list(result.var_names) == list(raw.var_names)
    assert list(result.var["symbol"]) == list(raw.var["symbol"])


def test_the_choice_of_matrix(scpipe, rich):
    adata, path = rich
    assert_same_counts_of_raw(scpipe.run(unchanged(path, matrix="raw")).read(), adata.raw)
    layer = scpipe.run(unchanged(path, matrix=["layers/counts", "layers/spliced"])).read()
    assert_same_values(layer.X, VALUES * 2)
    scpipe.refuses(unchanged(path, matrix="layers/counts"), "rich.h5ad", "layers/spliced, raw")


def test_records_of_anndata_before_0_7(scpipe, tmp_path):
    with h5py.File(tmp_path / "old.h5ad", "w") as file:
        put_sparse(file, "X", sparse.csc_matrix(VALUES), old=True)
        rows = [("a", 1, 7), ("b", 0, 8), ("c", -1, 9), ("d", 1, 7)]
        file["obs"] = np.array(rows, [("index", "S1"), ("kind", "i1"), ("age", "i8")])
        file["var"] = np.array([("x",), ("y",), ("z",)], [("index", TEXT)])
        file["obsm"] = np.array([(row[:2],) for row in VALUES], [("X_pca", "f4", (2,))])
        file["uns/kind_categories"] = np.array(["T", "B"], "S")
        put_sparse(file, "uns/neighbors/distances", sparse.csr_matrix(np.eye(4)), old=True)
        file["uns/neighbors/params/k"] = [15]
        put_sparse(file, "raw.X", sparse.csr_matrix(VALUES[:, :2]), old=True)
        file["raw.var"] = np.array([("p", 1), ("q", 0)], [("index", "S1"), ("arm", "i1")])
        file["raw.cat/arm_categories"] = np.array(["left", "right"], "S")
    result = scpipe.run(unchanged("old.h5ad")).read()
    assert_same_values(result.X, VALUES)
    assert (list(result.obs_names), list(result.var_names)) == (list("abcd"), list("xyz"))
    assert listed(result.obs["kind"]) == ["B", "T", None, "B"]
    assert list(result.obs["age"]) == [7, 8, 9, 7]
    assert_same_values(result.obsm["X_pca"], VALUES[:, :2])
    assert_same_values(result.obsp["distances"], np.eye(4))
    assert "kind_categories" not in result.uns and list(result.uns["neighbors"]) == ["params"]

    raw = scpipe.run(unchanged("old.h5ad", matrix="raw")).read()
    assert_same_values(raw.X, VALUES[:, :2])
    assert raw.var["arm"].to_dict() == {"p": "right", "q": "left"}


def test_the_habits_of_r_writers(scpipe, tmp_path):
    missing = -(2**31)
    with h5py.File(tmp_path / "r.h5ad", "w") as file:
        put_sparse(file, "X", sparse.csr_matrix(VALUES))
        file["X"].attrs.update(
            {"shape": [4.0, 3.0], "encoding-type": np.array(["csr_matrix"], "S")}
        )
        obs = file.create_group("obs")
        obs.attrs["_index"] = np.array(["_index"], TEXT)
        obs.attrs["column-order"] = np.array(["_index", "kind", "age", "ok", "a/b"], TEXT)
        obs["_index"] = np.array(list("abcd"), TEXT)
        obs["kind"] = np.array([1, missing, 0, 1], "i4")
        obs["__categories/kind"] = np.array(["T", "B"], TEXT)
        obs["age"] = np.array([30, 40, 50, missing], "i4")
        obs["ok"] = np.array([1, 0, 2, 1], h5py.enum_dtype({"FALSE": 0, "TRUE": 1, "NA": 2}))
        obs["a/b"] = [1.0, 2.0, 3.0, 4.0]
        file["var/_index"] = np.array(list("xyz"), TEXT)
        file["var/features"] = np.array(list("XYZ"), TEXT)
        file["var"].attrs["column-order"] = "features"
    result = scpipe.run(unchanged("r.h5ad"), ranks=2).read()
    assert_same_values(result.X, VALUES)
    assert result.var["features"].to_dict() == {"x": "X", "y": "Y", "z": "Z"}
    assert [listed(result.obs[name]) for name in result.obs] == [
        ["B", None, "T", "B"],
        [30, 40, 50, None],
        [True, False, None, True],
        [1, 2, 3, 4],
    ]


def test_what_cannot_be_held_is_named_in_a_warning(scpipe, tmp_path):
    path = counts_of(VALUES).write(tmp_path / "in.h5ad")
    with h5py.File(path, "r+") as file:
        file["uns/fine" + "/a" * 30] = 1
        file["uns/deep" + "/a" * 40] = 1
        loop = file.create_group("uns/loop")
        loop["again"] = loop
        file["uns/complex"] = 1j
        file["uns/broken"] = h5py.SoftLink("/nowhere")
        file.create_group("obsm/ragged").attrs["encoding-type"] = "awkward-array"
        file["layers/small"] = np.ones((2, 2))
    run = scpipe.run(unchanged(path))
    for word in ["deep", "loop", "complex", "broken", "ragged", "small", "limit of 32"]:
        assert word in run.warnings
    assert set(run.read().uns) == {"fine", "scpipe"}


@pytest.mark.parametrize(
    ("form", "key", "position", "value", "words"),
    [
        ("csr", "X/indptr", 3, -(2**31), ["cell2", "decreases", "overflows"]),
        ("csr", "X/indptr", 4, 99, ["cell3", "only 6 values"]),
        ("csr", "X/indptr", 0, 1, ["cell0", "not at 0"]),
        ("csr", "X/indices", 2, 3, ["cell1", "gene index 3"]),
        ("csr", "X/data", 5, np.inf, ["cell3", "infinite"]),
        ("csc", "X/data", 1, np.nan, ["cell2", "NaN"]),
        ("csc", "X/indices", 1, 4, ["cell index 4"]),
        ("csc", "X/indptr", 2, 1, ["decreases"]),
        ("dense", "X", (1, 1), np.nan, ["cell1", "NaN"]),
    ],
)
def test_a_bad_entry(scpipe, tmp_path, form, key, position, value, words):
    path = counts_of(VALUES).write(tmp_path / "in.h5ad", form)
    with h5py.File(path, "r+") as file:
        file[key][position] = value
    scpipe.refuses(unchanged(path), "in.h5ad", *words)


@pytest.mark.parametrize(
    ("key", "values", "words"),
    [
        ("X", np.ones((300, 400)), "cells as rows"),
        ("X/indices", np.arange(3), "3 indices"),
        ("X/indptr", None, "no 'indptr'"),
        ("obs/age", np.arange(3), "obs/age has 3 rows"),
        ("obs/batch/codes", np.full(400, 3), "only 3 categories"),
        ("obs", None, "no 'obs'"),
    ],
)
def test_parts_that_do_not_fit(scpipe, tmp_path, key, values, words):
    path = COUNTS.write(tmp_path / "in.h5ad")
    with h5py.File(path, "r+") as file:
        del file[key]
        if values is not None:
            file[key] = values
    scpipe.refuses(unchanged(path), "in.h5ad", words)


def test_files_of_other_kinds(scpipe, tmp_path):
    with h5py.File(tmp_path / "in.loom", "w") as file:
        file["matrix"] = VALUES
        file.create_group("col_attrs")
    scpipe.refuses(unchanged("in.loom"), "in.loom", "col_attrs", "save it as h5ad")
    (tmp_path / "page.h5ad").write_text("<html>Not found</html>")
    scpipe.refuses(unchanged("page.h5ad"), "page.h5ad is not an h5ad")


@pytest.mark.parametrize(
    "name",
    [
        *["TM_droplet_mat", "categorical_int_nan", "dup_feature", "example", "example_valid"],
        *["mini_mat.anndata-v0.6.22", "mini_mat_int_64.anndata-v0.12.6"],
        *["mini_mat_uint_16.anndata-v0.10.9", "pbmc-small-x-csc", "v0.11.4", "v0.7.8"],
    ],
)
def test_public_files_read_as_in_anndata(scpipe, shared_data, name):
    path = shared_data / "formats" / f"{name}.h5ad"
    with warnings.catch_warnings(action="ignore"):
        expected = anndata.read_h5ad(path)
    expected.var_names_make_unique()
    result = scpipe.run({"input": path, "stages": []}).read()
    assert list(result.obs_names) == list(expected.obs_names)
    assert list(result.var_names) == list(expected.var_names)
    if expected.X is None:
        assert result.X is None
    else:
        assert_same_values(result.X, expected.X)
    for frame, wanted in [(result.obs, expected.obs), (result.var, expected.var)]:
        assert {key: listed(frame[key]) for key in frame} == {
            key: listed(wanted[key]) for key in wanted
        }
    for slot in ["layers", "obsm", "obsp", "varm", "varp", "uns"]:
        assert set(getattr(result, slot)) - {"scpipe"} == set(getattr(expected, slot))


def test_a_public_file_from_seuratdisk(scpipe, shared_data):
    result = scpipe.run(unchanged(shared_data / "formats" / "seuratdisk_counts.h5ad")).read()
    assert result.shape == (300, 9264)
    assert list(result.var_names[:2]) == ["NOC2L", "HES4"]
    assert listed(result.obs["cell_type"])[15:19] == ["Naive CD4 T", None, None, "CD14+ Mono"]
    np.testing.assert_array_equal(result.X.getnnz(axis=1), result.obs["nFeature_RNA"])


def test_a_public_file_with_nan(scpipe, shared_data):
    path = shared_data / "formats" / "nan.h5ad"
    scpipe.refuses({"input": path}, "nan.h5ad", "AAACATACAACCAC-1", "NaN")
