"""List, wide and triplet parquet files give the counts, names and obs that were written."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from support.counts import counts_of, make_counts
from support.inputs import assert_same_counts, dense, run_on, values
from support.parquet import list_table, wide_frame, write, write_genes


@pytest.fixture(scope="module")
def counts():
    return make_counts(700, 400)


@pytest.fixture
def genes(counts, tmp_path):
    return write_genes(counts, tmp_path / "genes.parquet")


@pytest.fixture
def lists(tmp_path):
    """Makes an input from columns, with the tokens 3, 4 and 5 for the genes A, B and C."""
    table = tmp_path / "abc.csv"
    table.write_text("token_id,gene_symbol\n3,A\n4,B\n5,C\n")

    def make(columns, **options):
        return {"paths": write(columns, tmp_path / "cells.parquet", **options), "genes": table}

    return make


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row_group_size": 97, "compression": "zstd"},
        {"data_page_version": "2.0", "data_page_size": 512, "compression": "none"},
        {"use_dictionary": False, "write_statistics": False, "use_compliant_nested_type": False},
    ],
    ids=["default", "row groups", "small v2 pages", "plain"],
)
def test_tahoe_lists(scpipe, tmp_path, counts, genes, options):
    path = write(list_table(counts), tmp_path / "cells.parquet", **options)
    adata = run_on(scpipe, {"paths": path, "genes": genes}, ranks=(1, 3)).read()
    assert_same_counts(adata, counts)
    pd.testing.assert_frame_equal(adata.obs, counts.obs, check_names=False)
    assert list(adata.var["symbol"]) == list(counts.var["symbol"])
    assert list(adata.var["ribo"]) == list(counts.var["ribo"])


def test_x_atlas_lists(scpipe, tmp_path, counts):
    tahoe = list_table(counts, marker=False)
    table = {
        "gene_token_id": tahoe["genes"].cast(pa.large_list(pa.int64())),
        "gene_expression": tahoe["expressions"].cast(pa.large_list(pa.float64())),
        "cell_barcode": tahoe["BARCODE_SUB_LIB_ID"].cast(pa.large_string()),
    }
    source = {
        "paths": write(table, tmp_path / "cells.parquet"),
        "genes": write_genes(counts, tmp_path / "genes.parquet", "gene_token_id", "gene_name"),
    }
    obs = run_on(scpipe, source).read().obs
    assert list(obs.index) == list(obs["cell_barcode"]) == list(counts.obs.index)
    named = run_on(scpipe, source | {"columns": {"names": "cell_barcode"}}).read()
    assert_same_counts(named, counts)


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_huge_row_group_is_shared_by_ranks(scpipe, tmp_path, version):
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 4000, 8800) * (rng.random(8800) < 0.98)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    assert offsets[-1] > 2**24
    indices = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    data = rng.integers(1, 9, offsets[-1], dtype=np.int16)
    counts = counts_of(sparse.csr_matrix((data, indices, offsets), shape=(8800, 4000)))
    counts.obs["keep"] = rng.random(8800) < 0.02
    table = list_table(counts, marker=False)
    source = {
        "paths": write(table, tmp_path / "cells.parquet", data_page_version=version),
        "genes": write_genes(counts, tmp_path / "genes.parquet"),
    }
    stages = [{"filter_cells": {"where": ["keep == true"]}}]
    adata = run_on(scpipe, source, stages, ranks=(1, 3)).read()
    assert_same_counts(adata, counts.rows(counts.obs["keep"].to_numpy()))


def test_lists_may_be_empty_null_unsorted_or_repeated(scpipe, lists):
    columns = {
        "genes": [[], [5, 3, 5], None, [1], [4, 3]],
        "expressions": [[], [1.0, 2.0, 70000.5], None, [-2.0], [0.0, 6.0]],
    }
    adata = run_on(scpipe, lists(columns)).read()
    assert dense(adata.X).tolist() == [[0, 0, 0], [2, 0, 70001.5], [0, 0, 0], [0, 0, 0], [6, 0, 0]]
    assert adata.X.nnz == 3


def test_columns_named_by_the_config(scpipe, lists):
    source = lists({"a": [[3, 5]], "b": [[4, 3]], "id": [17]})
    scpipe.refuses({"input": source, "stages": []}, "list columns a, b", "columns")
    wrong = source | {"columns": {"genes": "a", "values": "bb"}}
    scpipe.refuses({"input": wrong, "stages": []}, "no column 'bb'", "did you mean")
    adata = run_on(
        scpipe, source | {"columns": {"genes": "a", "values": "b", "names": "id"}}
    ).read()
    assert dense(adata.X).tolist() == [[4, 0, 3]]
    assert list(adata.obs_names) == ["17"]


def test_lists_of_gene_names_and_a_pandas_index(scpipe, lists):
    frame = pd.DataFrame({"genes": [["C", "A"], ["B"]], "values": [[1, 2], [3]]}, index=["x", "y"])
    adata = run_on(scpipe, lists(pa.Table.from_pandas(frame))).read()
    assert dense(adata.X).tolist() == [[2, 0, 1], [0, 3, 0]]
    assert list(adata.obs_names) == ["x", "y"]
    assert list(adata.obs) == []


def test_gene_table_forms(scpipe, tmp_path, lists):
    source = lists({"genes": [[3, 5]], "expressions": [[1.0, 2.0]]})
    backwards = tmp_path / "backwards.tsv"
    backwards.write_text("ensembl_id\tgene_symbol\ttoken_id\nE5\t\t5\nE4\tNA\t4\nE3\tNA\t3\n")
    adata = run_on(scpipe, source | {"genes": backwards}).read()
    assert list(adata.var_names) == ["E5", "NA", "NA-1"]
    assert dense(adata.X).tolist() == [[2, 0, 1]]

    indexed = tmp_path / "indexed.parquet"
    tokens = pd.RangeIndex(3, 6, name="token_id")
    pd.DataFrame({"gene_name": list("ABC")}, index=tokens).to_parquet(indexed)
    assert dense(run_on(scpipe, source | {"genes": indexed}).read().X).tolist() == [[1, 0, 2]]

    backwards.write_text("token_id\tgene_symbol\n3\tA\n3\tB\n")
    scpipe.refuses({"input": source | {"genes": backwards}, "stages": []}, "token_id 3 twice")
    scpipe.refuses({"input": source["paths"], "stages": []}, "input.genes")


def test_obs_columns_of_every_type(scpipe, lists):
    moment = datetime.datetime(1969, 12, 31, 23, 59, 58, 500000)
    levels = pd.Categorical(["high", None, "low", "low"], ["low", "mid", "high"], ordered=True)
    columns = {
        "level": (pa.array(levels), ["high", None, "low", "low"]),
        "repeats": (pa.array(["s10", "s2", "s2", None], pa.large_string()), None),
        "note": (pa.array(["007", "", None, "ü"]), None),
        "small": (pa.array([1, -2, 3, 4], pa.int8()), None),
        "huge": (pa.array([2**64 - 1, 0, None, 1], pa.uint64()), None),
        "flag": (pa.array([True, None, False, True]), None),
        "real": (pa.array([0.5, None, 2, 3], pa.float32()), None),
        "half": (pa.array(np.array([0.5, 1, -2, 3], np.float16)), [0.5, 1, -2, 3]),
        "dose": (pa.array([decimal.Decimal("-1.25"), None] * 2), [-1.25, None] * 2),
        "day": (pa.array([datetime.date(2024, 2, 29), None] * 2), ["2024-02-29", None] * 2),
        "moment": (pa.array([moment] * 4), [str(moment)] * 4),
        "nothing": (pa.nulls(4), None),
    }
    table = {name: array for name, (array, _) in columns.items()}
    table |= {"genes": [[3]] * 4, "expressions": [[1.0]] * 4, "tags": [["a"]] * 4}
    result = run_on(scpipe, lists(table, row_group_size=3), ranks=(1, 2))
    obs = result.read().obs
    assert list(obs) == list(columns)
    for name, (array, expected) in columns.items():
        assert values(obs[name]) == (expected or array.to_pylist()), name
    assert obs["level"].dtype == levels.dtype
    assert list(obs["repeats"].cat.categories) == ["s2", "s10"]
    assert obs["small"].dtype == np.int8
    assert "tags" in result.warnings


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize(
    ("tokens", "numbers", "fault"),
    [
        ([3, 9], [1.0, 1.0], "token 9 is not in the gene table"),
        ([9, 3], [1.0, 1.0], "token 9 is not in the gene table"),
        ([3, 4], [1.0], "2 genes and 1 values"),
        ([3, 4], [1.0, float("nan")], "NaN"),
        ([3, None], [1.0, 1.0], "null"),
    ],
)
def test_a_bad_list_names_its_cell(scpipe, lists, ranks, tokens, numbers, fault):
    columns = {"genes": [[3], tokens], "expressions": [[1.0], numbers]}
    source = lists(columns | {"BARCODE_SUB_LIB_ID": ["good", "bad"]})
    scpipe.refuses({"input": source, "stages": []}, "cells.parquet", "'bad'", fault, ranks=ranks)


@pytest.mark.parametrize("damage", ["truncated", "overwritten"])
def test_a_damaged_file_is_named(scpipe, tmp_path, counts, genes, damage):
    path = write(list_table(counts), tmp_path / "cells.parquet", write_page_checksum=True)
    data = path.read_bytes()
    path.write_bytes(
        data[:-900] if damage == "truncated" else data[:9000] + bytes(64) + data[9064:]
    )
    config = {"input": {"paths": path, "genes": genes}, "stages": []}
    assert not scpipe.refuses(config, "cells.parquet", "corrupt", ranks=2).output.exists()


def test_wide(scpipe, tmp_path, counts):
    frame = wide_frame(counts).astype({"G1": np.uint16, "G2": np.float64})
    frame = frame.rename_axis("Zellé").copy()
    frame.insert(5, "donor", counts.obs["batch"].astype(str))
    frame.to_parquet(tmp_path / "wide.parquet", row_group_size=300)
    adata = run_on(scpipe, tmp_path / "wide.parquet", ranks=(1, 3)).read()
    assert_same_counts(adata, counts)
    assert list(adata.obs["donor"]) == list(counts.obs["batch"])
    assert adata.obs.index.name == "Zellé"


def test_wide_names_and_faults(scpipe, tmp_path):
    path = tmp_path / "wide.parquet"
    frame = pd.DataFrame(np.arange(20.0).reshape(5, 4), columns=list("ABCD"))
    frame.iloc[[4, 1, 2]].to_parquet(path)
    adata = run_on(scpipe, path).read()
    assert (list(adata.obs_names), list(adata.var_names)) == (["4", "1", "2"], list("ABCD"))
    frame.iloc[3:].to_parquet(path)
    assert list(run_on(scpipe, path).read().obs_names) == ["3", "4"]
    frame.loc[2, "C"] = np.nan
    frame.to_parquet(path)
    scpipe.refuses({"input": path, "stages": []}, "wide.parquet", "cell '2'", "NaN")


def shuffled_entries(counts):
    entries = counts.X.tocoo()
    order = np.random.default_rng(0).permutation(entries.nnz)
    return entries.row[order].astype(np.int64), entries.col[order], entries.data[order]


def test_soma_triplets(scpipe, tmp_path, counts):
    rows, columns, data = shuffled_entries(counts)
    table = {"soma_dim_0": rows * 100_003 + 5, "soma_dim_1": columns * 2 + 1, "soma_data": data}
    path = write(table, tmp_path / "x.parquet", row_group_size=30_000)
    var = {"soma_joinid": np.arange(400) * 2 + 1, "feature_name": counts.var.index.tolist()}
    source = {"paths": path, "genes": write(var, tmp_path / "var.parquet")}
    adata = run_on(scpipe, source, ranks=(1, 3)).read()
    assert list(adata.obs_names) == [str(row * 100_003 + 5) for row in range(700)]
    assert list(adata.var_names) == list(counts.var.index)
    np.testing.assert_array_equal(dense(adata.X), dense(counts.X))

    write({name: column[:-1] for name, column in var.items()}, tmp_path / "var.parquet")
    scpipe.refuses({"input": source, "stages": []}, "gene 799", "var.parquet")


def test_triplets_of_names(scpipe, tmp_path):
    table = {"who": ["c10", "c2", "c10", "c10"], "what": ["B", "A", "A", "B"], "n": [1, 2, 3, 4]}
    path = write(table, tmp_path / "long.parquet")
    scpipe.refuses({"input": path, "stages": []}, "may hold triplets", "columns")
    columns = {"cells": "who", "genes": "what", "values": "n"}
    adata = run_on(scpipe, {"paths": path, "columns": columns}).read()
    assert (list(adata.obs_names), list(adata.var_names)) == (["c2", "c10"], ["A", "B"])
    assert dense(adata.X).tolist() == [[2, 0], [3, 5]]
