"""demultiplex, assign_guides and clr, on simulated truth and on public data."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import f1_score
from support.counts import make_counts
from support.droplets import guide_counts, hashtag_counts, numbered, write_10x
from support.inputs import run_on, values


def with_features(path, kind, counts, prefix):
    genes = np.random.default_rng(0).poisson(30, (counts.shape[0], 4))
    return write_10x(path, genes, **{kind: (counts, numbered(prefix, counts.shape[1]))})


def hashed(path, counts):
    return with_features(path, "Multiplexing_Capture", counts, "HTO")


def codes(column):
    return column.astype(str).replace({"Doublet": "HTO-2", "Negative": "HTO-1"}).str[3:].astype(int)


CAPTURES = {
    "plain": ([400] * 4, [8] * 4, None),
    "unequal": ([3000, 60, 500], [200, 2, 20], None),
    "a tag that no cell has": ([300] * 3, [10, 10, 10, 25], None),
    "one tag has most cells": ([500, 300, 400], [40, 3, 5], [0.9, 0.08, 0.02]),
    "two tags": ([200, 100], [20, 10], None),
    "one tag was used": ([300], [5, 5, 5], None),
}


@pytest.mark.parametrize("name", CAPTURES)
def test_hashtags(scpipe, tmp_path, name):
    counts, truth = hashtag_counts(3000, *CAPTURES[name])
    obs = run_on(scpipe, hashed(tmp_path / "a.h5", counts), ["demultiplex"]).read().obs
    called = codes(obs["hashtag"]).to_numpy()
    assert (called == truth).mean() >= 0.97
    assert f1_score(truth, called, labels=range(truth.max() + 1), average="macro") >= 0.97
    assert called.max() == truth.max()
    assert obs["hashtag_confidence"].mean() == pytest.approx((called == truth).mean(), abs=0.02)


def test_each_capture_has_its_own_fit_on_any_launch(scpipe, tmp_path, backend):
    strong, first = hashtag_counts(9000, [3000] * 3, [150] * 3)
    weak, second = hashtag_counts(1500, [80] * 3, [2] * 3, seed=1)
    paths = [hashed(tmp_path / "a.h5", strong), hashed(tmp_path / "b.h5", weak)]
    paths.append(write_10x(tmp_path / "c.h5", np.full((20, 4), 30)))
    stages = [
        {"demultiplex": {"names": {"HTO0": "x", "HTO1": "y", "HTO2": "x"}}},
        {"flag_outliers": {"by": "hashtag", "nmads": {"hashtag_confidence": 5}}},
    ]
    result = run_on(scpipe, paths, stages, ranks=(1, 3))
    labels = np.array(["x", "y", "x", "Doublet", "Negative"])[np.r_[first, second]]
    called = scpipe.run({"input": paths, "stages": stages}, backend=backend).read().obs["hashtag"]
    assert (called[:-20] == labels).mean() >= 0.98 and called[-20:].isna().all()
    assert "'c' has no count of any tag" in result.warnings


def test_hashtags_among_antibodies_and_after_a_restart(scpipe, tmp_path):
    counts, truth = hashtag_counts(1000, [300] * 2, [5] * 2)
    antibodies = np.c_[np.full(1000, 900), counts]
    path = write_10x(
        tmp_path / "a.h5", counts, Antibody_Capture=(antibodies, ["CD3", "HTO0", "HTO1"])
    )
    first = run_on(scpipe, path, x="none")
    stages = ["demultiplex", {"filter_cells": {"where": ["hashtag != Doublet"]}}]
    adata = run_on(scpipe, first.output, stages).read()
    assert adata.n_obs == pytest.approx((truth != -2).sum(), abs=10)


@pytest.mark.parametrize(
    ("counts", "options", "words"),
    [
        (np.ones((50, 1)), {}, "the only hashtag"),
        (np.zeros((50, 3)), {}, "no cell has a count"),
        (np.ones((50, 3)), {"names": {"HT01": "a"}}, "did you mean 'HTO1'"),
        (np.ones((50, 3)), {"names": {"HTO1": "Doublet"}}, "a call of its own"),
        (np.ones((50, 3)), {"features": "tags"}, "multiplexing_capture"),
    ],
)
def test_what_cannot_be_demultiplexed(scpipe, tmp_path, counts, options, words):
    scpipe.refuses(
        {"input": hashed(tmp_path / "a.h5", counts), "stages": [{"demultiplex": options}]}, words
    )


@pytest.mark.parametrize("stage", ["demultiplex", "assign_guides", "clr"])
def test_no_such_features(scpipe, counts_file, stage):
    scpipe.refuses({"input": counts_file, "stages": [stage]}, stage, "no features but genes")


@pytest.mark.parametrize(("kept", "ambient", "least"), [(1, 0, 0.94), (0.15, 10, 0.9)])
def test_hashtags_against_genotypes(scpipe, tmp_path, shared_data, kept, ambient, least):
    """hashsolo scores 0.926 on the capture itself, and under 0.89 on the noisier one."""
    bal, rng = anndata.read_h5ad(shared_data / "bal_hashtags.h5ad"), np.random.default_rng(0)
    noise = rng.poisson(ambient * rng.lognormal(0, 0.5, (bal.n_obs, 1)), bal.shape)
    bal.X = sparse.csr_matrix(rng.binomial(bal.to_df().astype(int), kept) + noise)
    bal.write_h5ad(tmp_path / "a.h5ad")
    donors = {tag: f"BAL {letter}" for tag, letter in zip(bal.var_names, "ABCDEFGH", strict=True)}
    obs = run_on(scpipe, "a.h5ad", [{"demultiplex": {"names": donors}}]).read().obs
    truth, called = obs["genetic_donor"].astype(str), obs["hashtag"].astype(str)
    assert f1_score(truth, called, labels=list(donors.values()), average="macro") >= least


def guide_sets(column):
    return [set(text.split("|")) if text else set() for text in values(column)]


def screened(path, counts):
    return with_features(path, "CRISPR_Guide_Capture", counts, "sg")


@pytest.mark.parametrize(("guides", "multiplicity"), [(40, 0.8), (300, 12), (20_000, 1)])
def test_guides(scpipe, tmp_path, guides, multiplicity):
    counts, truth = guide_counts(5000, guides, multiplicity)
    adata = run_on(
        scpipe, screened(tmp_path / "a.h5", counts), ["assign_guides"], ranks=(1, 3)
    ).read()
    called = guide_sets(adata.obs["guide"])
    want = [{f"sg{guide}" for guide in row} for row in truth.tolil().rows]
    assert np.mean([a == b for a, b in zip(called, want, strict=True)]) >= 0.99
    assert list(adata.obs["n_guides"]) == list(map(len, called))
    assert adata.uns["assign_guides"]["guides"]["cells"].sum() == adata.obs["n_guides"].sum()


def test_a_guide_with_much_background(scpipe, tmp_path):
    counts, truth = guide_counts(4000, 30, 1)
    counts = counts.toarray() * np.where(truth.toarray(), 8, 1)
    counts[:, 0] += np.random.default_rng(0).poisson(6, 4000)
    adata = run_on(scpipe, screened(tmp_path / "a.h5", counts), ["assign_guides"]).read()
    assert adata.uns["assign_guides"]["guides"]["cells"].iloc[0] == pytest.approx(
        truth[:, 0].sum(), abs=5
    )


def test_a_threshold_and_targets(scpipe, tmp_path, backend):
    counts = np.array([[9, 0, 0], [9, 9, 4], [0, 9, 9], [4, 0, 0], [0, 0, 5]])
    table = "id,name,sequence,target_gene_name\nsg2,c,AA,007\nsg1,b,CC,MYC\nsg0,a,GG,MYC\n"
    (tmp_path / "guides.csv").write_text(table)
    stage = {"assign_guides": {"threshold": 5, "targets": "guides.csv"}}
    config = {"input": screened(tmp_path / "a.h5", counts), "stages": [stage]}
    obs = scpipe.run(config, backend=backend).read().obs
    assert values(obs["guide"]) == ["sg0", "sg0|sg1", "sg1|sg2", None, "sg2"]
    assert values(obs["target"]) == ["MYC", "MYC", "007|MYC", None, "007"]
    keep = {"filter_cells": {"where": ["target == MYC", "n_guides == 1"]}}
    assert scpipe.run(config | {"stages": [stage, keep]}).read().n_obs == 1
    (tmp_path / "guides.csv").write_text("guide,gene\nsg0,MYC\n")
    scpipe.refuses(config, "guides.csv has no row for 2 of the 3 guides", "sg1")
    scpipe.refuses(config | {"stages": [{"assign_guides": {"threshold": 10}}]}, "lower threshold")


def test_guides_against_crispat(scpipe, shared_data):
    obs = run_on(scpipe, shared_data / "tapseq_guides.h5ad", ["assign_guides"]).read().obs
    theirs = guide_sets(obs["crispat_guides"].astype(object).replace("", None))
    assert np.mean([a == b for a, b in zip(guide_sets(obs["guide"]), theirs, strict=True)]) >= 0.98


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("flavor", ["seurat", "stoeckius"])
def test_clr(scpipe, tmp_path, axis, flavor):
    """muon's definitions, over the cells that are left."""
    made = make_counts(400, 12, depth=20)
    counts = made.X.toarray().astype("f8")
    path = write_10x(tmp_path / "a.h5", counts, Antibody_Capture=(counts, numbered("CD", 12)))
    stages = [
        {"filter_cells": {"min_counts": 200}},
        {"clr": {"axis": axis, "flavor": flavor}},
        {"kmeans": {"n_clusters": 3, "use_rep": "antibody_capture_clr"}},
    ]
    adata = run_on(scpipe, path, stages, ranks=(1, 3)).read()
    counts = counts[counts.sum(axis=1) >= 200]
    centre = np.log1p(counts).mean(axis=axis, keepdims=True)
    want = np.log1p(counts / np.exp(centre)) if flavor == "seurat" else np.log1p(counts) - centre
    frame = pd.DataFrame(want.astype("f4"), adata.obs_names, numbered("CD", 12))
    pd.testing.assert_frame_equal(adata.obsm["antibody_capture_clr"], frame, atol=1e-6)
    assert adata.obs["kmeans"].nunique() == 3


def test_clr_leaves_out_a_sample_without_the_antibody(scpipe, tmp_path):
    counts = np.random.default_rng(0).poisson(20, (30, 3))
    for name, width in {"a": 3, "b": 2}.items():
        with_features(tmp_path / f"{name}.h5", "Antibody_Capture", counts[:, :width], "CD")
    frame = run_on(scpipe, "?.h5", ["clr"]).read().obsm["antibody_capture_clr"]
    want = np.log1p(counts[:, 2] / np.exp(np.log1p(counts[:, 2]).mean()))
    assert np.allclose(frame["CD2"][:30], want) and frame["CD2"][30:].isna().all()


def test_a_guide_without_background_keeps_its_faint_cells(scpipe, tmp_path):
    rng = np.random.default_rng(0)
    counts = np.zeros((6000, 30))
    counts[range(6000), rng.integers(30, size=6000)] = np.ceil(rng.lognormal(3.5, 0.9, 6000)) + 2
    obs = run_on(scpipe, screened(tmp_path / "a.h5", counts), ["assign_guides"]).read().obs
    assert (obs["n_guides"] == 1).mean() > 0.97
