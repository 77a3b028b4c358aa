"""score_genes and score_genes_cell_cycle against scanpy, down to the same control genes."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support.counts import make_counts
from support.launch import Scpipe
from support.oracle import Replay, sc
from support.pipelines import NORMALIZE, hvg

GENES = ["G7", "G301", "MT-25", "G113", "G42", "G498"]
S_GENES = [f"G{number}" for number in range(1, 200, 17)]
G2M_GENES = [f"G{number}" for number in range(202, 490, 19)]
POOL = [*(f"G{number}" for number in range(499, 0, -2)), *GENES]
SCORES = {
    "defaults": {},
    "drawn": {"ctrl_size": 5},
    "seeded": {"ctrl_size": 16, "n_bins": 9, "random_state": 4_000_000_000},
    "listed_genes_go_first": {"ctrl_size": 7, "ctrl_as_ref": False},
    "pool": {"ctrl_size": 4, "gene_pool": POOL, "n_bins": 11},
    "one_bin": {"ctrl_size": 20, "n_bins": 2000},
}


def score(genes=GENES, **options):
    return {"score_genes": {"gene_list": genes, **options}}


def replayed(*stages):
    return Replay(make_counts(800, 500), stages).adata


def scanpy_score(adata, genes=GENES, **options):
    return sc.tl.score_genes(adata, genes, copy=True, **options).obs["score"]


@pytest.fixture(scope="module")
def logged():
    return replayed(*NORMALIZE)


@pytest.fixture(scope="module")
def scored(tmp_path_factory, counts_file, backend):
    stages = [*NORMALIZE, *(score(score_name=name, **SCORES[name]) for name in SCORES)]
    config = {"input": counts_file, "output": {"x": "none"}, "stages": stages}
    return Scpipe(tmp_path_factory.mktemp("scored")).run(config, backend=backend)


@pytest.mark.parametrize("name", SCORES)
def test_matches_scanpy(scored, logged, name):
    assert_allclose(scored.read().obs[name], scanpy_score(logged, **SCORES[name]), 1e-9, 1e-12)


def test_scores_in_a_row_share_two_passes(scored):
    assert "plan: 2 passes" in scored.log


def test_reads_all_genes_after_subset_and_scale(scpipe, counts_file, logged, backend):
    narrowing = [hvg(n_top_genes=100, subset=True), {"scale": {"max_value": 3}}]
    stages = [*NORMALIZE, *narrowing, score(ctrl_size=5), score(score_name="raw", values="counts")]
    obs = scpipe.run({"input": counts_file, "stages": stages}, backend=backend).read().obs
    assert_allclose(obs["score"], scanpy_score(logged, ctrl_size=5), 1e-9, 1e-12)
    assert_allclose(obs["raw"], scanpy_score(replayed()), 1e-9, 1e-12)


def test_final_values(scpipe, counts_file, backend):
    before = [*NORMALIZE, {"scale": {"max_value": 0.5}}]
    options = {"n_bins": 2000, "ctrl_size": 30}
    stages = [*before, score(values="final", **options)]
    obs = scpipe.run({"input": counts_file, "stages": stages}, backend=backend).read().obs
    assert_allclose(obs["score"], scanpy_score(replayed(*before), **options), 1e-9, 1e-12)


def test_a_stage_in_between_changes_the_bins(scpipe, counts_file):
    between = {"filter_cells": {"where": ["cell_type == 'type 1'"]}}
    stages = [*NORMALIZE, score(score_name="early"), between, score(ctrl_size=5)]
    obs = scpipe.run({"input": counts_file, "stages": stages}).read().obs
    expected = scanpy_score(replayed(*NORMALIZE, between), ctrl_size=5)
    assert_allclose(obs["score"], expected, 1e-9, 1e-12)


def test_cell_cycle(scpipe, counts_file, logged, backend):
    lists = {"s_genes": [*S_GENES, "ABSENT"], "g2m_genes": G2M_GENES, "random_state": 3}
    stages = [*NORMALIZE, {"score_genes_cell_cycle": lists}]
    obs = scpipe.run({"input": counts_file, "stages": stages}, backend=backend).read().obs
    expected = sc.tl.score_genes_cell_cycle(logged, copy=True, **lists).obs
    assert_allclose(obs[["S_score", "G2M_score"]], expected[["S_score", "G2M_score"]], 1e-9, 1e-12)
    assert list(obs["phase"]) == list(expected["phase"])
    assert set(obs["phase"]) == {"G1", "S", "G2M"}

    stages += [
        {"filter_cells": {"where": ["phase != G1"]}},
        {"regress_out": {"keys": ["S_score", "G2M_score"]}},
    ]
    output = scpipe.run({"input": counts_file, "stages": stages}, backend=backend).read()
    assert list(output.obs_names) == list(expected.index[expected["phase"] != "G1"])
    assert_allclose(output.obs["S_score"].to_numpy() @ output.X, 0, atol=1e-4)


def test_names_the_genes_that_it_ignores(scpipe, counts_file):
    dropping = {"filter_genes": {"where": ["ribo == False"]}}
    stages = [dropping, score([*GENES, "NOPE", "G7", "NONE2"])]
    result = scpipe.run({"input": counts_file, "stages": stages})
    assert "2 genes of gene_list that the input lacks: NOPE, NONE2" in result.warnings
    assert (
        "1 gene of gene_list that earlier stages dropped, or some shard lacks: G113"
        in result.warnings
    )
    assert_allclose(result.read().obs["score"], scanpy_score(replayed(dropping)), 1e-9, 1e-12)


def test_a_hash_inside_a_name_starts_no_remark(scpipe, tmp_path):
    counts = make_counts(100, 200)
    counts.var = counts.var.rename(index={"G2": "G1#2"})
    (tmp_path / "genes.txt").write_text("G1#2 # mine\nG3# G4\nG6 #G7\n")
    stages = [score({"file": "genes.txt"}), score(["G1#2", "G3", "G6"], score_name="listed")]
    obs = scpipe.run({"input": counts.write(tmp_path / "in.h5ad"), "stages": stages}).read().obs
    assert obs["score"].tolist() == obs["listed"].tolist()


def test_gene_files(scpipe, counts_file, tmp_path):
    def lines(*texts, end="\n"):
        return "".join(text + end for text in texts)

    files = {
        "plain.txt": lines(*GENES).encode(),
        "notepad.txt": lines("# markers, mine", *GENES, "", end=" \r\n").encode("utf-8-sig"),
        "wide.txt": lines("Gene symbol", *GENES, end="\r\n").encode("utf-16"),
        "r.csv": lines('"x"', *(f'"{gene}"' for gene in GENES)).encode(),
        "excel.csv": lines(*GENES, ";", end=";;\r\n").encode(),
        "row.csv": ", ".join(GENES).encode(),
    }
    lists = {name: {"file": name} for name in files}
    files["table.csv"] = lines("Größe;gene", *(f"1,5;{g}" for g in GENES), "2;").encode("cp1252")
    lists["table.csv"] = {"file": "table.csv", "column": "gene"}
    pd.DataFrame({"gene": GENES, "rank": 1}).to_parquet(tmp_path / "table.parquet")
    lists["table.parquet"] = {"file": "table.parquet", "column": "gene"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)

    stages = [score(), *(score(lists[name], score_name=name) for name in lists)]
    result = scpipe.run({"input": counts_file, "stages": stages}, cwd="/")
    obs = result.read().obs
    assert [name for name in lists if not obs[name].equals(obs["score"])] == []
    assert not result.warnings

    config = {"input": counts_file, "output": "plain.txt", "stages": stages}
    scpipe.refuses(config, "also the input")


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ([score([])], "names no gene"),
        ([score(["g7"])], "case matters, and it has 'G7'"),
        ([score("genes.txt")], "write {file: genes.txt}"),
        ([score({"file": "absent.txt"})], "absent.txt"),
        ([score({"file": "table.csv"})], "several columns (gene, phase)"),
        ([score({"file": "table.csv", "column": "genes"})], "did you mean 'gene'"),
        ([score({"file": "table.csv", "genes": GENES})], "either"),
        ([score(gene_pool=S_GENES)], "gene_pool lacks 'G7'"),
        ([score(gene_pool=GENES)], "no control gene"),
        ([{"filter_genes": {"where": ["ribo == False"]}}, score(["G3"])], "dropped every gene"),
        ([{"score_genes_cell_cycle": {"s_genes": GENES}}], "needs 'g2m_genes'"),
    ],
)
def test_mistakes(scpipe, counts_file, tmp_path, stages, words):
    (tmp_path / "table.csv").write_text("gene,phase\nG1,S\nG2,G2M\n")
    scpipe.refuses({"input": counts_file, "stages": stages}, words)
