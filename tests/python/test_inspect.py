"""`scpipe inspect` on every format, against what the files were written from."""

import json
import os
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse
from support import parquet
from support.counts import counts_of, make_counts

COUNTS = make_counts(120, 100)
ESCAPES = "\x1b]0;title\x07\x9b31m\u202e\r\n"


def inspect(scpipe, *arguments, status=0):
    result = scpipe.command("inspect", "--json", *arguments, status=status)
    return json.loads(result.stdout)["files"]


def write_mtx(counts, folder):
    folder.mkdir(parents=True)
    io.mmwrite(folder / "matrix.mtx", counts.X.T.astype("i4"))
    (folder / "genes.tsv").write_text("".join(f"id_{g}\t{g}\n" for g in counts.var.index))
    (folder / "barcodes.tsv").write_text("\n".join(counts.obs.index))
    return folder


def write_10x(counts, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for part in ("data", "indices", "indptr"):
            file[f"matrix/{part}"] = getattr(counts.X, part).astype("i4")
        file["matrix/shape"] = counts.X.shape[::-1]
        file["matrix/barcodes"] = counts.obs.index.to_numpy().astype("S")
        file["matrix/features/name"] = counts.var.index.to_numpy().astype("S")
    return path


def write_lists(counts, folder):
    parquet.write_genes(counts, folder / "gene_metadata.parquet")
    return parquet.write(parquet.list_table(counts), folder / "cells.parquet", row_group_size=50)


def write_triplets(counts, folder):
    entries = counts.X.tocoo()
    genes = counts.var.index[entries.col]
    table = {"cell": entries.row, "gene": list(genes), "value": entries.data}
    return parquet.write(table, folder / "triplets.parquet")


def write_wide(counts, folder):
    parquet.wide_frame(counts).to_parquet(folder / "wide.parquet")
    return folder / "wide.parquet"


WRITERS = {
    "h5ad, CSR": lambda folder: COUNTS.write(folder / "a.h5ad"),
    "h5ad, CSC": lambda folder: COUNTS.write(folder / "a.h5ad", "csc"),
    "h5ad, dense, gzip": lambda folder: COUNTS.write(folder / "a.h5ad", "dense", None, "gzip"),
    "10x h5": lambda folder: write_10x(COUNTS, folder / "a.h5"),
    "mtx": lambda folder: write_mtx(COUNTS, folder / "a"),
    "list parquet": lambda folder: write_lists(COUNTS, folder),
    "wide parquet": lambda folder: write_wide(COUNTS, folder),
    "triplet parquet": lambda folder: write_triplets(COUNTS, folder),
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_format(scpipe, tmp_path, form):
    path = WRITERS[form](tmp_path)
    [file] = inspect(scpipe, path)
    assert (file["format"], file["cells"], file["genes"]) == (form, 120, 100)
    matrix = file["matrices"]["X"]
    assert (matrix["nonzeros"], matrix["sampled"]) == (COUNTS.X.nnz, False)
    assert (matrix["looks_like"], matrix["largest"]) == ("counts", COUNTS.X.max())
    assert sorted(matrix["mitochondrial"]["genes"]) == ["MT-0", "MT-25", "MT-50", "MT-75"]
    text = scpipe.command("inspect", path).stdout
    assert "120 cells x 100 genes" in text and f"{COUNTS.X.nnz:,}" in text


def test_lists_without_their_gene_table(scpipe, tmp_path):
    [file] = inspect(scpipe, parquet.write(parquet.list_table(COUNTS), tmp_path / "a/b/c.parquet"))
    matrix = file["matrices"]["X"]
    assert (file["cells"], file["genes"], matrix["looks_like"]) == (120, None, "counts")
    assert matrix["nonzeros"] == COUNTS.X.nnz
    assert "--genes" in file["notes"][0] and "batch" in file["obs"]


def test_each_matrix_is_judged_also_without_x(scpipe, tmp_path):
    dense = COUNTS.X.toarray()
    layers = {
        "counts": dense,
        "fractions": dense * 1.5,
        "logged": np.log1p(dense),
        "scaled": dense - 1,
        "zeros": dense * 0,
        "not_finite": np.where(dense == 1, np.nan, dense),
    }
    with h5py.File(COUNTS.write(tmp_path / "a.h5ad"), "a") as file:
        del file["X"]
        for name, values in layers.items():
            file[f"layers/{name}"] = values
    [file] = inspect(scpipe, "a.h5ad")
    verdicts = {key: matrix["looks_like"] for key, matrix in file["matrices"].items()}
    assert verdicts == {f"layers/{name}": name for name in layers}
    assert (file["obs"]["batch"]["categories"], file["obs"]["age"]["type"]) == (3, "int64")


@pytest.mark.parametrize("form", ["csr", "csc", "dense"])
def test_a_large_matrix_is_sampled_and_says_so(scpipe, tmp_path, form):
    values = np.ones((2500, 2000), "f4")
    values[-1, -1] = np.nan  # only reading all of it would find this
    counts_of(sparse.csr_matrix(values)).write(tmp_path / "a.h5ad", form)
    matrix = inspect(scpipe, "a.h5ad")[0]["matrices"]["X"]
    assert matrix["sampled"] and matrix["looks_like"] == "counts"
    assert 0 < matrix["values_read"] < 3_200_000
    assert matrix["nonzeros" if form == "dense" else "stored_values"] == 5_000_000
    assert "a sample of" in scpipe.command("inspect", "a.h5ad").stdout


def test_large_mtx_and_parquet_files_are_sampled_too(scpipe, tmp_path):
    counts = counts_of(np.ones((4200, 1000), "f4"))
    for path in (
        write_mtx(counts, tmp_path / "mtx"),
        write_lists(counts, tmp_path),
        write_wide(counts, tmp_path),
    ):
        matrix = inspect(scpipe, path)[0]["matrices"]["X"]
        assert matrix["sampled"] and matrix["nonzeros"] == 4_200_000, path
        assert matrix["values_read"] < 3_200_000
    ones = np.ones(10_000_001, "i4")
    path = parquet.write({"cell": ones, "gene": ones, "value": ones}, tmp_path / "t.parquet")
    [file] = inspect(scpipe, path)
    assert file["cells"] is None and file["matrices"]["X"]["stored_values"] == len(ones)


@pytest.mark.parametrize(
    ("names", "pattern"),
    [
        (["mt-Nd1", "Mt1", "Mtor"], "^mt-"),
        (["MT.ND1", "MT1A", "MTOR"], "(?i)^mt[._](nd|co|atp|cyt?b)"),
        (["GRCh38_MT-ND1", "GRCh38_TRMT-1", "mm10___Actb"], "(?i)(^|_)mt-"),
        (["ENSG00000198888.2", "ENSG00000198889", "ENSG00000000003"], "^ENSG"),
        (["MT1A", "MTOR", "COX1"], None),
    ],
)
def test_mitochondrial_spellings(scpipe, tmp_path, names, pattern):
    counts = counts_of(np.ones((2, 3)))
    counts.var.index = names
    [file] = inspect(scpipe, counts.write(tmp_path / "a.h5ad"))
    found = file["matrices"]["X"]["mitochondrial"]
    if pattern is None:
        assert found is None
    else:
        assert found["pattern"].startswith(pattern) and found["genes"] == names[:1]


def test_many_files_stay_readable_and_a_bad_one_hides_no_other(scpipe, tmp_path):
    first = COUNTS.write(tmp_path / "many" / "0.h5ad")
    for number in range(1, 300):
        os.link(first, first.with_stem(str(number)))
    COUNTS.write(first.with_stem("17_other"), "csc")
    first.with_stem("18_bad").write_text("no data")
    result = scpipe.command("inspect", "many", status=2)
    assert len(result.stdout.splitlines()) < 50
    assert "301 files: 36,120 cells" in result.stdout and "17_other.h5ad" in result.stdout
    assert "18_bad.h5ad is not an h5ad" in result.log
    files = inspect(scpipe, "many/1[78]_*", status=2)
    assert ["error" in file for file in files] == [False, True]


def test_cell_ranger_folders_stand_for_their_filtered_matrix(scpipe, tmp_path):
    for sample in "ab":
        path = write_10x(COUNTS, tmp_path / sample / "outs" / "filtered_feature_bc_matrix.h5")
        shutil.copy(path, path.with_name("raw_feature_bc_matrix.h5"))
        write_mtx(COUNTS, path.with_suffix(""))
    paths = [file["path"] for file in inspect(scpipe, ".")]
    assert paths == [f"./{sample}/outs/filtered_feature_bc_matrix.h5" for sample in "ab"]


def test_names_cannot_steer_the_terminal(scpipe, tmp_path):
    counts = counts_of(np.ones((2, 2)))
    counts.var.index = [f"MT-{ESCAPES}", "B"]
    counts.obs[ESCAPES] = pd.Categorical([ESCAPES, "b"])
    path = counts.write(tmp_path / f"a{ESCAPES}.h5ad")
    for arguments in ([path], [path, "--json"], [f"{path}x"]):
        result = scpipe.command("inspect", *arguments, status=None)
        shown = result.stdout + result.log
        assert "title" in shown and not set(shown) & set("\x1b\x07\x9b\u202e")
    assert list(inspect(scpipe, path)[0]["obs"]) == [ESCAPES]


def test_a_folder_of_data_beside_the_files_is_named(scpipe, tmp_path):
    for name in ("a.h5ad", "more/b.h5ad"):
        make_counts(20, 30).write(tmp_path / "study" / name)
    (tmp_path / "study" / "notes").mkdir()
    result = scpipe.command("inspect", "study")
    assert "b.h5ad" not in result.stdout
    assert "may hold other cells: study/more/b.h5ad" in result.log
