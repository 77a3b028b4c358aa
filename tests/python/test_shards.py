"""Many inputs become one matrix: names, joins, obs and sample sheets."""

import os

import anndata
import numpy as np
import pandas as pd
import pytest
from support.counts import Counts, counts_of, make_counts
from support.h5ad import assert_identical
from support.inputs import assert_same_counts, dense, run_on, values
from support.parquet import list_table, wide_frame, write, write_genes

pytestmark = pytest.mark.filterwarnings("ignore:.*names are not unique")


@pytest.fixture(scope="module")
def counts():
    return make_counts(900, 300)


def with_genes(counts, which):
    return Counts(counts.X[:, which], counts.obs, counts.var.iloc[which])


def small(cells=("a", "b"), genes=("A", "B"), obs=None, var=None):
    made = counts_of(np.arange(len(cells) * len(genes), dtype="f4").reshape(-1, len(genes)) + 1)
    made.obs = pd.DataFrame(obs, index=list(cells))
    made.var = pd.DataFrame(var, index=list(genes))
    return made


def test_shards_of_every_format_equal_one_file(scpipe, tmp_path, counts):
    folder = tmp_path / "shards"
    shuffled = np.random.default_rng(0).permutation(300)
    counts.rows(slice(0, 1)).write(folder / "a.h5ad", "dense", np.int64)
    counts.rows(slice(0, 0)).write(folder / "b.h5ad")
    with_genes(counts.rows(slice(1, 500)), shuffled).write(folder / "c.h5ad", "csc", np.uint16)
    write(list_table(counts.rows(slice(500, 820))), folder / "d.parquet", row_group_size=50)
    write(list_table(counts.rows(slice(0, 0))), folder / "e.parquet")
    wide_frame(counts.rows(slice(820, 900))).to_parquet(folder / "f.parquet")
    genes = write_genes(counts, tmp_path / "genes.parquet")
    source = {"paths": "shards/*", "genes": genes, "shard_key": "file"}
    adata = run_on(scpipe, source, ranks=(1, 2, 5)).read()
    assert_same_counts(adata, counts)
    assert list(adata.obs["file"]) == ["a"] + ["c"] * 499 + ["d"] * 320 + ["f"] * 80
    for name in counts.obs:
        assert values(adata.obs[name]) == list(counts.obs[name][:820]) + [None] * 80


@pytest.mark.parametrize("join", ["inner", "outer"])
def test_joins_are_those_of_anndata(scpipe, tmp_path, counts, join):
    rng = np.random.default_rng(1)
    shards = []
    for number in range(3):
        shard = with_genes(counts.rows(slice(number, None, 3)), rng.permutation(300)[:270])
        shard.var = shard.var.assign(own=float(number))
        shard.write(tmp_path / f"s{number}.h5ad")
        shards.append(shard.to_anndata())
    result = run_on(scpipe, {"paths": "s?.h5ad", "join": join}, ranks=(1, 4))
    adata, want = result.read(), anndata.concat(shards, join=join, merge="same")
    assert_same_counts(adata, want)
    assert list(adata.var) == ["symbol", "ribo", *(["unmeasured"] if join == "outer" else [])]
    assert list(adata.var["symbol"]) == list(adata.var_names.str.lower())
    assert "disagree" in result.warnings and "own" in result.warnings
    if join == "inner":
        dropped = len(set().union(*(shard.var_names for shard in shards))) - want.n_vars
        assert f"drops {dropped} " in result.warnings


def test_repeated_gene_names(scpipe, tmp_path):
    result = run_on(scpipe, small(genes=["A", "A", "A-1", "A"]).write(tmp_path / "a.h5ad"))
    assert list(result.read().var_names) == ["A", "A-2", "A-1", "A-3"]
    assert "2 gene names repeat" in result.log


def test_join_on_and_var_names(scpipe, tmp_path):
    small(genes=["E1", "E2", "E3"], var={"symbol": ["X", "X", "OLD"]}).write(tmp_path / "a.h5ad")
    small("cd", ["E3", "E2", "E1"], var={"symbol": ["NEW", "X", "X"]}).write(tmp_path / "b.h5ad")
    source = {"paths": "?.h5ad", "var_names": "symbol", "join_on": "_index"}
    adata = run_on(scpipe, source, ranks=(1, 2)).read()
    assert list(adata.var_names) == ["X", "X-1", "OLD"]
    assert list(adata.var["gene_ids"]) == ["E1", "E2", "E3"]
    assert dense(adata.X).tolist() == [[1, 2, 3], [4, 5, 6], [3, 2, 1], [6, 5, 4]]
    scpipe.refuses(
        {"input": source | {"var_names": "symbl"}, "stages": []}, "did you mean 'symbol'"
    )


def test_a_disputed_symbol_column_still_serves_stages(scpipe, tmp_path):
    small(var={"symbol": ["MT-1", "OLD"]}).write(tmp_path / "a.h5ad")
    small("cd", var={"symbol": ["MT-1", "NEW"]}).write(tmp_path / "b.h5ad")
    stage = {"qc_metrics": {"qc_vars": {"mt": {"column": "symbol", "match": "^MT-"}}}}
    adata = run_on(scpipe, "?.h5ad", [stage]).read()
    assert list(adata.obs["total_counts_mt"]) == [1, 3, 1, 3]
    assert "symbol" not in adata.var


def test_shards_without_a_common_gene(scpipe, tmp_path):
    small(genes=["ENSG1", "ENSG2"]).write(tmp_path / "a.h5ad")
    small(genes=["CD3E", "CD4"]).write(tmp_path / "b.h5ad")
    scpipe.refuses({"input": "?.h5ad", "stages": []}, "ENSG1", "CD3E", "join_on", ranks=2)


def test_obs_columns_are_united(scpipe, tmp_path):
    first = {
        "kind": pd.Categorical(["t10", "t2"]),
        "donor": pd.Categorical(["d", "d"]),
        "number": np.array([1, 2], np.int8),
        "mixed": [1, 2],
        "flag": [True, False],
    }
    second = {
        "kind": pd.Categorical(["t3", None]),
        "donor": ["e", "d"],
        "number": [0.5, 300],
        "mixed": ["007", "x"],
        "big": [2**60 + 1, 0],
    }
    small(obs=first).write(tmp_path / "a.h5ad")
    small("cd", obs=second).write(tmp_path / "b.h5ad")
    result = run_on(scpipe, "?.h5ad", ranks=(1, 2, 3))
    obs = result.read().obs
    assert {name: values(column) for name, column in obs.items()} == {
        "kind": ["t10", "t2", "t3", None],
        "donor": ["d", "d", "e", "d"],
        "number": [1, 2, 0.5, 300],
        "mixed": ["1", "2", "007", "x"],
        "flag": [True, False, None, None],
        "big": [None, None, 2**60 + 1, 0],
    }
    assert list(obs["kind"].cat.categories) == ["t2", "t3", "t10"]
    assert list(obs["donor"].cat.categories) == ["d", "e"]
    assert "mixed" in result.warnings


def test_a_shard_may_lose_every_cell(scpipe, tmp_path):
    for name, keep in (("a", [0, 0]), ("b", [1, 0])):
        small(obs={"keep": keep}).write(tmp_path / f"{name}.h5ad")
    stages = [{"filter_cells": {"where": ["keep == 1"]}}]
    assert list(run_on(scpipe, "?.h5ad", stages, ranks=(1, 2)).read().obs_names) == ["a-b"]
    run_on(scpipe, "?.h5ad", stages, path="out/{shard}.h5ad")
    assert anndata.read_h5ad(tmp_path / "out/a.h5ad").shape == (0, 2)
    assert list(anndata.read_h5ad(tmp_path / "out/b.h5ad").obs_names) == ["a"]


def test_names_that_repeat_in_a_shard_that_spans_ranks(scpipe, tmp_path, counts):
    rng = np.random.default_rng(2)
    named = counts.rows(slice(None))
    ends = rng.choice(["", "-1", "-2", "-1-1"], 900)
    named.obs.index = [
        f"c{stem}{end}" for stem, end in zip(rng.integers(150, size=900), ends, strict=True)
    ]
    result = run_on(scpipe, named.write(tmp_path / "a.h5ad"), ranks=(1, 3))
    want = anndata.AnnData(obs=named.obs)
    with pytest.warns(UserWarning, match="Suffix used"):
        want.obs_names_make_unique()
    assert list(result.read().obs_names) == list(want.obs_names)
    assert f"{named.obs.index.duplicated().sum()} cell names repeat" in result.log


@pytest.mark.parametrize(
    ("shards", "names"),
    [
        ({"p": ["a", "b"], "q": ["c", "d"]}, ["a", "b", "c", "d"]),
        ({"p": ["a", "b"], "q": ["c", "a"]}, ["a-p", "b-p", "c-q", "a-q"]),
        ({"p": ["a", "a"], "q": ["c", "d"]}, ["a", "a-1", "c", "d"]),
        ({"p": ["a", "a"], "q": ["c", "a-1"]}, ["a-p", "a-1-p", "c-q", "a-1-q"]),
        ({"p-q": ["a", "b"], "q": ["a-p", "b"]}, ["a-p-q", "b-p-q", "a-p-q-1", "b-q"]),
    ],
)
def test_names_that_repeat_across_shards(scpipe, tmp_path, shards, names):
    paths = [small(cells).write(tmp_path / f"{name}.h5ad") for name, cells in shards.items()]
    assert list(run_on(scpipe, paths, ranks=(1, 2)).read().obs_names) == names


def test_obs_names(scpipe, tmp_path):
    small("aa", obs={"lane": [1, 2]}).write(tmp_path / "p.h5ad")
    small("aa").write(tmp_path / "q.h5ad")
    source = {"paths": "p.h5ad", "obs_names": "{shard}:{lane}_{name}"}
    assert list(run_on(scpipe, source).read().obs_names) == ["p:1_a", "p:2_a"]
    scpipe.refuses({"input": source | {"obs_names": "{lain}"}, "stages": []}, "did you mean 'lane'")
    scpipe.refuses(
        {"input": source | {"paths": "?.h5ad"}, "stages": []}, "'lane'", "q.h5ad", ranks=2
    )


def test_many_links_with_one_name_and_few_descriptors(scpipe, tmp_path):
    original = small().write(tmp_path / "original.h5ad")
    for number in range(300):
        (tmp_path / f"s{number:03}" / "outs").mkdir(parents=True)
        os.link(original, tmp_path / f"s{number:03}" / "outs" / "matrix.h5ad")
    config = {"input": "s*/outs/matrix.h5ad", "stages": []}
    adata = scpipe.run(config, wrapper=["prlimit", "--nofile=64"]).read()
    assert list(adata.obs_names) == [f"{cell}-s{n:03}" for n in range(300) for cell in "ab"]


SHEET = "sample,dose,site\n007,0.5,Köln\n12,2,\n"


@pytest.fixture
def cohort(tmp_path):
    for name in ("007", "12", "9"):
        small().write(tmp_path / name / "outs" / "matrix.h5ad")

    def source(sheet):
        (tmp_path / "samples.csv").write_bytes(sheet)
        samples = {"table": "samples.csv", "id": "sample", "path": "{sample}/outs/matrix.h5ad"}
        return {"samples": samples, "obs_names": "{shard}_{name}"}

    return source


def test_sample_sheet(scpipe, cohort):
    adata = run_on(scpipe, cohort(SHEET.encode()), ranks=(1, 3)).read()
    assert list(adata.obs_names) == ["007_a", "007_b", "12_a", "12_b"]
    assert {name: values(column) for name, column in adata.obs.items()} == {
        "sample": ["007", "007", "12", "12"],
        "dose": [0.5, 0.5, 2, 2],
        "site": ["Köln", "Köln", None, None],
    }
    longer = run_on(scpipe, cohort(f"{SHEET}9,1,Ulm\n".encode())).read()
    assert list(longer.obs_names) == [*adata.obs_names, "9_a", "9_b"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_sample_sheet_from_a_spreadsheet(scpipe, cohort, encoding):
    clean = run_on(scpipe, cohort(SHEET.encode()))
    saved = "sample;dose;site;\r\n;;;\r\n007;0,5;Köln;\r\n12;2;;\r\n;;;\r\n".encode(encoding)
    assert_identical(clean.output, run_on(scpipe, cohort(saved)).output)


def test_missing_inputs_are_named_with_their_line(scpipe, cohort):
    scpipe.refuses({"input": cohort(b"sample\n7\n"), "stages": []}, "sample '7'", "007", ranks=2)
    scpipe.refuses("stages: []\noutput: o.h5ad\ninput: '*.h5'\n", ".yaml:3", "no file matches")


def test_the_output_may_not_be_the_sample_sheet(scpipe, tmp_path, cohort):
    config = {"input": cohort(SHEET.encode()), "output": "samples.csv", "stages": []}
    scpipe.refuses(config, "samples.csv")
    assert (tmp_path / "samples.csv").read_text() == SHEET
