"""Lists, sheets and conditions as people type them."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.counts import make_counts
from support.layouts import LOG

GENES = ["G1", "G2", "G3", "G4", "G5"]


@pytest.mark.parametrize(
    "text",
    [
        "G1\nG2\nG3\nG4, G5\n",
        "G1, G2\nG3\nG4\nG5",
        "G1,G2,G3,G4,G5",
        "# T cells\nG1\nG2\n\n# G9\nG3\nG4\nG5\n",
        "\ufeffG1\r\nG2 \r\nG3\r\nG4\r\nG5\r\n",
    ],
)
def test_a_list_of_genes(scpipe, tmp_path, counts_file, text):
    (tmp_path / "genes.txt").write_bytes(text.encode())
    stages = [
        {"score_genes": {"gene_list": genes, "score_name": name}}
        for name, genes in (("typed", {"file": "genes.txt"}), ("listed", GENES))
    ]
    obs = scpipe.run({"input": counts_file, "stages": [*LOG, *stages]}).read().obs
    assert_array_equal(obs["typed"], obs["listed"])


@pytest.mark.parametrize("row", ["# S2,b.h5ad", "#S2,b.h5ad", "  # S2,b.h5ad", "# redo S2"])
def test_a_sheets_row_behind_a_hash(scpipe, tmp_path, row):
    for name in "ab":
        make_counts(20, 10).write(tmp_path / f"{name}.h5ad")
    (tmp_path / "sheet.csv").write_text(f"sample,file\nS1,a.h5ad\n{row}\n")
    samples = {"table": "sheet.csv", "id": "sample", "path": "{file}"}
    assert set(scpipe.run({"input": {"samples": samples}}).read().obs["sample"]) == {"S1"}


def test_an_empty_list_in_a_condition(scpipe, counts_file):
    def config(condition):
        return {"input": counts_file, "stages": [{"filter_cells": {"where": [condition]}}]}

    scpipe.refuses(config("cell_type in []"), "cell_type in []")
    assert scpipe.run(config("cell_type not in []")).read().n_obs == 800


def test_a_table_of_two_lists_of_unequal_length(scpipe, tmp_path, counts_file):
    (tmp_path / "genes.txt").write_text("up,down\nG1,G2\nG3,G4\nG5,\nG6,\n")
    stage = {"score_genes": {"gene_list": {"file": "genes.txt"}}}
    scpipe.refuses({"input": counts_file, "stages": [*LOG, stage]}, "genes.txt", "'column'")


@pytest.mark.parametrize("joint", [" and ", " or ", " & ", ", "])
def test_two_conditions_in_one(scpipe, counts_file, joint):
    stage = {"filter_cells": {"where": [f"cell_type != a{joint}batch != b"]}}
    scpipe.refuses({"input": counts_file, "stages": [stage]}, "put the value in quotes")


def test_missing_values_pass_on_request(scpipe, tmp_path):
    counts = make_counts(6, 10)
    counts.obs["tag"] = pd.Categorical(["a", "Doublet", None] * 2)
    path = counts.write(tmp_path / "a.h5ad")
    for keeps, cells in ((False, 2), (True, 4)):
        stage = {"filter_cells": {"where": ["tag != Doublet"], "keep_missing": keeps}}
        assert scpipe.run({"input": path, "stages": [stage]}).read().n_obs == cells


def test_text_that_looks_like_a_formula_comes_back_as_it_was(scpipe, tmp_path):
    counts = make_counts(4, 10)
    counts.obs["genotype"] = ["+/-", "-/-", "=A1", "-LPS"]
    path = counts.write(tmp_path / "a.h5ad")
    scpipe.run({"input": path, "output": {"obs": "cells.csv"}})
    assert list(pd.read_csv(tmp_path / "cells.csv")["genotype"]) == ["+/-", "-/-", "'=A1", "'-LPS"]
    stage = {"annotate_obs": {"table": "cells.csv", "key": "_index", "columns": ["genotype"]}}
    bare = make_counts(4, 10).write(tmp_path / "b.h5ad")
    obs = scpipe.run({"input": bare, "stages": [stage]}).read().obs
    assert list(obs["genotype"]) == list(counts.obs["genotype"])
