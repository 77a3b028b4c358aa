"""`scpipe simulate`: the same cells in every form, shaped like an atlas."""

import warnings

import anndata
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from support.h5ad import assert_identical
from support.launch import Scpipe

SHAPE = ("--cells", 2500, "--genes", 600, "--types", 5)


def read(path):
    with warnings.catch_warnings(action="error"):
        return anndata.read_h5ad(path)


def assert_same_cells(matrix, obs, expected):
    assert matrix.shape == expected.shape
    assert (matrix != expected.X).nnz == 0
    assert obs.index.tolist() == expected.obs_names.tolist()
    assert obs.to_numpy().tolist() == expected.obs.to_numpy().tolist()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    Scpipe(folder).command("simulate", *SHAPE, "--threads", 1)
    return folder / "simulated.h5ad"


def test_writes_canonical_counts_with_labels(plain):
    cells = read(plain)
    assert cells.shape == (2500, 600)
    assert cells.X.dtype == np.float32
    assert cells.X.has_canonical_format
    assert cells.X.data.min() == 1
    assert np.array_equal(cells.X.data, cells.X.data.round())
    assert cells.obs_names.is_unique
    assert cells.var_names.str.startswith("MT-").sum() == 13
    assert cells.obs.nunique().to_dict() == {"cell_type": 5, "batch": 8}


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        (1, ["--threads", 3]),
        (3, []),
        (1, ["--compression", "gzip"]),
        (3, ["--compression", "gzip"]),
    ],
)
def test_the_launch_changes_no_value(scpipe, plain, ranks, flags):
    result = scpipe.command("simulate", *SHAPE, *flags, ranks=ranks)
    assert result.log.count("simulated 2,500 cells") == 1
    assert_identical(scpipe.folder / "simulated.h5ad", plain)


@pytest.mark.parametrize(("shards", "ranks"), [(2, 3), (40, 2)])
def test_shards_hold_the_same_cells(scpipe, plain, shards, ranks):
    scpipe.command("simulate", *SHAPE, "--shards", shards, ranks=ranks)
    parts = [read(path) for path in sorted((scpipe.folder / "simulated").iterdir())]
    assert len(parts) == shards
    matrix = sparse.vstack([part.X for part in parts])
    assert_same_cells(matrix, pd.concat(part.obs for part in parts), read(plain))


@pytest.mark.parametrize(("shards", "ranks", "compression"), [(1, 1, "none"), (3, 2, "gzip")])
def test_parquet_holds_the_same_cells(scpipe, plain, shards, ranks, compression):
    flags = ["--format", "parquet", "--shards", shards, "--compression", compression]
    scpipe.command("simulate", *SHAPE, *flags, "--output", "out/", "--threads", 3, ranks=ranks)
    expected = read(plain)
    genes = pd.read_parquet(scpipe.folder / "out/metadata/gene_metadata.parquet")
    assert genes.gene_symbol.tolist() == expected.var_names.tolist()
    assert genes.ensembl_id.tolist() == expected.var.ensembl_id.tolist()
    assert genes.token_id.tolist() == list(range(3, 603))

    paths = sorted(scpipe.folder.glob("out/*.parquet"))
    assert [pq.ParquetFile(path).num_row_groups for path in paths] == [3 // shards] * shards
    rows = pd.concat(map(pd.read_parquet, paths)).set_index("BARCODE_SUB_LIB_ID")
    matrix = np.zeros(expected.shape)
    for row, (tokens, values) in enumerate(zip(rows.genes, rows.expressions, strict=True)):
        assert (tokens[0], values[0]) == (1, -2)
        matrix[row, tokens[1:] - 3] = values[1:]
    assert_same_cells(sparse.csr_matrix(matrix), rows[["cell_type", "batch"]], expected)


def test_a_seed_gives_other_cells_over_the_same_genes(scpipe, plain):
    scpipe.command("simulate", *SHAPE, "--seed", 1)
    first, second = read(plain), read(scpipe.folder / "simulated.h5ad")
    assert not set(first.obs_names) & set(second.obs_names)
    assert (first.X != second.X).nnz > first.X.nnz / 2
    assert np.corrcoef(first.X.mean(axis=0), second.X.mean(axis=0))[0, 1] > 0.99


def test_cells_lie_nearest_to_their_own_type(plain):
    cells = read(plain)
    counts = cells.X.toarray()
    profiles = pd.DataFrame(counts).groupby(cells.obs.cell_type.cat.codes.to_numpy()).sum() + 1
    likelihoods = counts @ np.log(profiles.div(profiles.sum(axis=1), axis=0)).to_numpy().T
    assert (likelihoods.argmax(axis=1) == cells.obs.cell_type.cat.codes).mean() > 0.97


def test_an_atlas_has_the_density_and_skew_of_real_ones(scpipe):
    scpipe.command("simulate", "--cells", 2000, "--genes", 28000)
    cells = read(scpipe.folder / "simulated.h5ad")
    genes_in_cell = cells.X.getnnz(axis=1)
    assert 1800 < genes_in_cell.mean() < 2000
    median, common = np.quantile(cells.X.getnnz(axis=0) / 2000, [0.5, 0.99])
    assert median < 0.015
    assert common > 0.7

    mitochondrial = cells[:, cells.var_names.str.startswith("MT-")].X.sum(axis=1)
    damaged = np.ravel(mitochondrial / cells.X.sum(axis=1)) > 0.2
    assert 0.015 < damaged.mean() < 0.05
    assert np.median(genes_in_cell[damaged]) < 250


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--output", "a/b.h5ad"], ["a/b.h5ad"]),
        (["--output", "b.h5ad", "--shards", 2], ["b-0.h5ad", "b-1.h5ad"]),
        (["--output", "{shard}/x.h5ad", "--shards", 2], ["0/x.h5ad", "1/x.h5ad"]),
        (["--output", "b.parquet"], ["b.parquet", "metadata/gene_metadata.parquet"]),
    ],
)
def test_output_paths(scpipe, flags, names):
    scpipe.command("simulate", "--cells", 2, "--genes", 2, *flags)
    files = [path for path in scpipe.folder.rglob("*") if path.is_file()]
    assert sorted(str(path.relative_to(scpipe.folder)) for path in files) == names


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--cells", 0], "--cells"),
        (["--genes", "many"], "--genes"),
        (["--cells", 3, "--shards", 4], "--shards"),
        (["--format", "parquet", "--output", "a.h5ad"], "--format"),
        (["--genes", 10**7, "--types", 1000], "--types"),
    ],
)
def test_bad_arguments_are_refused(scpipe, flags, word):
    assert word in scpipe.command("simulate", *flags, status=2).log
    assert not list(scpipe.folder.iterdir())


def test_the_gene_table_of_other_files_is_not_replaced(scpipe):
    flags = ["simulate", "--cells", 20, "--format", "parquet", "--output"]
    scpipe.command(*flags, "a.parquet", "--genes", 200)
    result = scpipe.command(*flags, "b.parquet", "--genes", 300, status=2)
    assert "gene_metadata.parquet has other genes" in result.log
