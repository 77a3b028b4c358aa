"""deseq2 and compare_proportions, against what expected/make.R stored of DESeq2 and limma."""

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from support.studies import cells_with_sums, expected, saved

STIM = ["condition", "stim", "ctrl"]


def deseq2(scpipe, cells, before=(), **options):
    stage = {"sample": "sample", "contrast": STIM, "path": "de.csv", **options}
    return {
        "input": saved(cells, scpipe.folder / "in.h5ad"),
        "stages": [*before, {"deseq2": stage}],
    }


def table_of(scpipe, config, **launch):
    scpipe.run(config, **launch)
    return pd.read_csv(scpipe.folder / "de.csv", index_col="gene")


DESIGNS = {
    "four": (4, {}),
    "cut": (8, {}),
    "paired": (10, {"design": "~ donor + condition"}),
    "replaced": (16, {}),
    "covariates": (16, {"design": "age + condition + drug", "contrast": ["drug", "a", "b"]}),
    "slope": (16, {"design": "~ condition + age", "contrast": "age"}),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_against_deseq2(scpipe, backend, name):
    samples, options = DESIGNS[name]
    got = table_of(scpipe, deseq2(scpipe, cells_with_sums(samples), **options), backend=backend)
    want = expected(f"deseq2_{name}")
    assert list(got.columns) == ["contrast", *want.columns]
    assert np.isclose(got["baseMean"], want["baseMean"], rtol=1e-4).mean() > 0.995
    solid = want["baseMean"] >= 5
    assert np.isclose(got["log2FoldChange"], want["log2FoldChange"], atol=0.05)[solid].mean() > 0.97
    assert np.isclose(got["lfcSE"], want["lfcSE"], rtol=0.05)[solid].mean() > 0.95
    assert (got["pvalue"].isna() != want["pvalue"].isna()).sum() <= 2
    ours, theirs = got["padj"] < 0.05, want["padj"] < 0.05
    assert theirs.sum() > 3 and (ours & theirs).sum() >= 0.94 * (ours | theirs).sum()


def test_without_an_effect_few_genes_look_changed(scpipe):
    rng = np.random.default_rng(0)
    means = rng.lognormal(3, 1.5, 4000)
    shape = 1 / (0.1 + 1 / means)
    counts = rng.poisson(rng.gamma(shape, means / shape, (10, 4000)))
    obs = pd.DataFrame(
        {"sample": range(10), "condition": ["stim", "ctrl"] * 5}, map(str, range(10))
    )
    got = table_of(
        scpipe, deseq2(scpipe, anndata.AnnData(sparse.csr_matrix(counts), obs), min_cells=1)
    )
    assert (got["pvalue"] < 0.05).mean() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / 4000)


def with_types():
    """x is in all samples, y has too few cells in all treated ones but one, and z in all."""
    parts = {name: cells_with_sums() for name in ("x", "y", "z")}
    y = parts["y"].obs
    parts["y"] = parts["y"][
        (y["condition"] == "ctrl") | (y["donor"] == "d1") | (np.arange(160) % 2 == 0)
    ]
    parts["z"] = parts["z"][::20]
    return anndata.concat(parts, label="type", index_unique="-")


def test_each_type_for_itself_and_the_same_on_any_launch(scpipe, backend):
    alone = table_of(scpipe, deseq2(scpipe, cells_with_sums()))
    config = deseq2(scpipe, with_types(), within="type")
    result = scpipe.run(config, backend=backend)
    text = (scpipe.folder / "de.csv").read_bytes()
    assert "in y: 'stim' has 1 sample and 'ctrl' has 8" in result.warnings
    tests = result.read().uns["deseq2"]["tests"].set_index("type")
    assert list(tests["skipped"] != "") == [False, True, True]
    assert tests.loc["x", ["n_up", "n_down"]].sum() == (alone["padj"] < 0.1).sum()
    got = table_of(scpipe, config, ranks=3, backend=backend)
    assert (scpipe.folder / "de.csv").read_bytes() == text
    pd.testing.assert_frame_equal(got.drop(columns="type"), alone)


def test_several_contrasts(scpipe):
    cells, design = cells_with_sums(), "~ condition + drug"
    every = table_of(
        scpipe, deseq2(scpipe, cells, design=design, contrast=[["drug", "none"], STIM]), ranks=2
    )
    assert list(every["contrast"].unique()) == [
        "drug_a_vs_none",
        "drug_b_vs_none",
        "condition_stim_vs_ctrl",
    ]
    one = table_of(scpipe, deseq2(scpipe, cells, design=design, contrast=["drug", "none", "b"]))
    assert_allclose(every[every["contrast"] == "drug_b_vs_none"]["stat"], -one["stat"])


def test_numbers_that_are_labels(scpipe):
    cells = cells_with_sums(10)
    want = table_of(scpipe, deseq2(scpipe, cells, design="~ donor + condition"))
    cells.obs["donor"] = cells.obs["who"] = cells.obs["donor"].str[1:].astype(int)
    cells.obs["treated"] = cells.obs["condition"] == "stim"
    for design in ("~ donor + treated", "~ 0 + factor(who) + treated"):
        config = deseq2(
            scpipe,
            cells,
            sample=["who", "treated"],
            design=design,
            contrast=["treated", True, False],
        )
        assert_allclose(table_of(scpipe, config)["stat"], want["stat"], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sample": "condition"}, ["Cells are not replicates"]),
        ({"sample": "donor"}, ["varies inside sample 'd1'", "[donor, condition]"]),
        ({"design": "~ lane + condition"}, ["confounded with 'lane'"]),
        ({"design": "~ sample + condition"}, ["confounded with 'sample'"]),
        ({"design": "~ dose + condition"}, ["confounded with 'dose'"]),
        ({"design": "~ donor * condition"}, ["interaction"]),
        ({"design": "~ donor"}, ["lacks 'condition'"]),
        ({"contrast": ["condition", "Stim", "ctrl"]}, ["did you mean 'stim'"]),
        ({"contrast": "condition"}, ["name its control"]),
        ({"path": "de.xlsx"}, [".parquet"]),
    ],
)
def test_a_faulty_design_stops_before_the_matrix_is_read(scpipe, options, words):
    cells = cells_with_sums(8)
    cells.obs["lane"] = cells.obs["condition"].map({"ctrl": "one", "stim": "two"})
    cells.obs["dose"] = (cells.obs["condition"] == "stim") * 1e7
    before = ["qc_metrics", "normalize_total"]
    result = scpipe.refuses(deseq2(scpipe, cells, before, **options), *words, ranks=2)
    assert " cells x " not in result.log and not list(scpipe.folder.glob("de.*"))


def test_nothing_is_left_to_test(scpipe):
    scpipe.refuses(deseq2(scpipe, cells_with_sums(4), min_cells=11), "Lower min_cells")


@pytest.mark.parametrize("transform", ["logit", "asin"])
def test_proportions_against_limma(scpipe, transform):
    counts = expected("cells")
    pairs = counts.rename_axis(index="type", columns="sample").stack()
    obs = pairs.index.repeat(pairs).to_frame(index=False).join(expected("samples"), on="sample")
    cells = anndata.AnnData(obs=obs.set_index(obs.index.astype(str)))
    stage = {
        "groupby": "type",
        "sample": "sample",
        "design": "~ donor + condition",
        "contrast": STIM,
    }
    stage |= {"transform": transform, "path": "p.tsv"}
    config = {
        "input": saved(cells, scpipe.folder / "in.h5ad"),
        "stages": [{"compare_proportions": stage}],
    }
    entry = scpipe.run(config, ranks=2).read().uns["compare_proportions"]
    got, want = pd.read_csv(scpipe.folder / "p.tsv", sep="\t"), expected(f"limma_{transform}")
    assert_allclose(
        got[["effect", "t", "pvalue", "padj"]],
        want[["logFC", "t", "P.Value", "adj.P.Val"]],
        rtol=1e-6,
    )
    shares = (counts / counts.sum()).T
    assert_allclose(entry["shares"], shares)
    assert_allclose(got["ratio"], shares[1::2].mean() / shares[::2].mean())
    stage["sample"] = "condition"
    stage["design"] = "~ condition"
    scpipe.refuses(config, "replicates")


def test_a_filter_may_drop_the_cells_that_spoil_a_sample(scpipe):
    cells = cells_with_sums(8)
    cells.obs["is_stray"] = np.arange(cells.n_obs) == 0
    cells.obs.loc["c0", "condition"] = next(
        iter({"stim", "ctrl"} - {cells.obs.loc["c0", "condition"]})
    )
    scpipe.refuses(deseq2(scpipe, cells), "varies inside sample")
    drop = {"filter_cells": {"min_counts": 1, "where": ["is_stray == false"]}}
    assert len(table_of(scpipe, deseq2(scpipe, cells, [drop]))) == cells.n_vars


def test_cells_without_a_type_are_told_of(scpipe):
    cells = cells_with_sums(8, each=11)
    cells.obs["kind"] = pd.Categorical([None, *["T"] * 10] * 8)
    assert "8 cells with no 'kind'" in scpipe.run(deseq2(scpipe, cells, within="kind")).warnings
