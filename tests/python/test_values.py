"""Each stage gets the kind of values that it needs, wherever the input has them, or stops."""

import numpy as np
import pytest
import scanpy as sc
from numpy.testing import assert_allclose, assert_array_equal
from support.counts import make_counts
from support.inputs import dense
from support.layouts import LOG, as_in_the_tutorial, halves, logged, markers, saved, with_counts_in

pytestmark = pytest.mark.filterwarnings("ignore")

QC = {"qc_metrics": {"qc_vars": {"mt": "^MT-"}}}
SEURAT_V3 = {"hvg": {"flavor": "seurat_v3", "n_top_genes": 50}}
MARKERS = {"rank_genes_groups": {"groupby": "cell_type"}}
NEED_COUNTS = [
    LOG[0],
    "log1p",
    "scrublet",
    QC,
    SEURAT_V3,
    {"hvg": {"flavor": "pearson_residuals", "n_top_genes": 50}},
    {"filter_cells": {"min_counts": 100}},
    {"aggregate": {"by": "batch", "path": "bulk.h5ad"}},
]


@pytest.fixture(scope="module")
def counts():
    return make_counts(400, 300).to_anndata()


@pytest.mark.parametrize("place", ["counts", "raw_counts", "raw"])
def test_counts_beside_logged_values(scpipe, tmp_path, counts, backend, place):
    source = saved(with_counts_in(place, counts), tmp_path / "a.h5ad")
    stages = [QC, {"filter_cells": {"min_counts": 700}}, SEURAT_V3, MARKERS]
    config = {"input": source, "output": {"keep_counts": True}, "stages": stages}
    got = scpipe.run(config, backend=backend, ranks=2).read()

    totals = dense(counts.X).sum(axis=1)
    kept = counts[totals >= 700].copy()
    assert 0 < kept.n_obs < counts.n_obs
    assert_array_equal(got.obs["total_counts"], totals[totals >= 700])
    assert_array_equal(dense(got.layers["counts"]), dense(kept.X))
    want = logged(kept)
    assert_array_equal(dense(got.X), dense(want.X))
    assert_allclose(got.var["means"], dense(kept.X).mean(axis=0), rtol=1e-5)
    sc.tl.rank_genes_groups(want, "cell_type")
    assert_allclose(markers(got, "type 0")["scores"], markers(want, "type 0")["scores"], atol=1e-3)


def test_normalising_starts_from_each_shards_counts(scpipe, tmp_path, counts, backend):
    parts = [counts[:100], with_counts_in("counts", counts[100:250])]
    parts.append(with_counts_in("raw", counts[250:].copy()))
    paths = [saved(part, tmp_path / f"{i}.h5ad") for i, part in enumerate(parts)]
    got = scpipe.run({"input": paths, "stages": LOG}, backend=backend, ranks=2).read()
    assert_allclose(dense(got.X), dense(logged(counts).X), rtol=1e-5)


@pytest.mark.parametrize("stages", [LOG, [MARKERS], ["pca"], []])
def test_a_logged_shard_beside_counts(scpipe, tmp_path, counts, stages):
    first, second = halves(counts)
    paths = [saved(first, tmp_path / "a.h5ad"), saved(logged(second), tmp_path / "b.h5ad")]
    scpipe.refuses({"input": paths, "stages": stages}, "b.h5ad holds logged")


@pytest.mark.parametrize(
    ("other", "words"), [({"target_sum": 1e6}, "different totals"), ({"base": 2}, "base 2")]
)
def test_shards_that_were_logged_differently(scpipe, tmp_path, counts, other, words):
    first, second = halves(counts)
    parts = {"a": logged(first), "b": logged(second, **other)}
    paths = [saved(part, tmp_path / f"{name}.h5ad") for name, part in parts.items()]
    scpipe.refuses({"input": paths, "stages": [MARKERS]}, words)


@pytest.mark.parametrize("stage", NEED_COUNTS, ids=str)
def test_without_counts(scpipe, tmp_path, counts, stage):
    adata = logged(counts)
    del adata.uns["log1p"]
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "stages": [stage]}
    scpipe.refuses(config, "a.h5ad holds logged values", "input.values: counts")


def test_a_second_logarithm(scpipe, counts_file):
    scpipe.refuses({"input": counts_file, "stages": [*LOG, "log1p"]}, "an earlier log1p")


def test_normalised_values_can_be_logged_but_not_counted(scpipe, tmp_path, counts):
    adata = counts.copy()
    sc.pp.normalize_total(adata, target_sum=1e4)
    source = saved(adata, tmp_path / "a.h5ad")
    got = scpipe.run({"input": source, "stages": ["log1p"]}).read()
    assert_allclose(dense(got.X), dense(logged(counts).X), rtol=1e-6)
    scpipe.refuses({"input": source, "stages": [QC]}, "normalised values")


def test_fractional_counts(scpipe, tmp_path, counts, backend):
    adata = counts.copy()
    adata.X.data *= np.random.default_rng(0).uniform(0.6, 1, adata.X.nnz).astype("f4")
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "stages": [QC, *LOG]}
    got = scpipe.run(config, backend=backend).read()
    assert_allclose(got.obs["total_counts"], dense(adata.X).sum(axis=1), rtol=1e-5)
    assert_allclose(dense(got.X), dense(logged(adata).X), rtol=1e-5)


def test_small_fractions_are_settled_by_input_values(scpipe, tmp_path, counts):
    adata = counts.copy()
    adata.X.data = np.random.default_rng(0).uniform(0.1, 6, adata.X.nnz).astype("f4")
    source = saved(adata, tmp_path / "a.h5ad")
    scpipe.refuses({"input": source, "stages": LOG}, "input.values: counts")
    got = scpipe.run({"input": {"paths": source, "values": "counts"}, "stages": LOG}).read()
    assert_allclose(dense(got.X), dense(logged(adata).X), rtol=1e-5)


@pytest.mark.parametrize("use_raw", [{}, {"use_raw": True}])
def test_markers_and_scores_read_raw_beside_scaled_values(
    scpipe, tmp_path, counts, backend, use_raw
):
    want = as_in_the_tutorial(counts)
    genes = [name for name in counts.var_names if name not in want.var_names][:8]
    stages = [
        {"rank_genes_groups": {"groupby": "cell_type", "method": "wilcoxon", **use_raw}},
        {"score_genes": {"gene_list": genes, **use_raw}},
    ]
    config = {"input": saved(want, tmp_path / "a.h5ad"), "stages": stages}
    got = scpipe.run(config, backend=backend, ranks=2).read()
    sc.tl.rank_genes_groups(want, "cell_type", method="wilcoxon")
    sc.tl.score_genes(want, genes)
    assert list(got.var_names) == list(want.var_names)
    assert_array_equal(dense(got.X), want.X)
    assert len(markers(got, "type 1")) == counts.n_vars
    for column in ("scores", "logfoldchanges"):
        assert_allclose(markers(got, "type 1")[column], markers(want, "type 1")[column], atol=1e-3)
    assert_allclose(got.obs["score"], want.obs["score"], atol=1e-5)


def test_scaled_values_alone_give_no_markers(scpipe, tmp_path, counts):
    adata = as_in_the_tutorial(counts)
    adata.raw = None
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "stages": [MARKERS]}
    scpipe.refuses(config, "needs unscaled values")


def test_fold_changes_undo_only_the_logarithm_that_was_taken(scpipe, tmp_path, counts, backend):
    values = dense(counts.X) / dense(counts.X).sum(axis=1, keepdims=True, dtype="f8") * 1e4
    inside = (counts.obs["cell_type"] == "type 0").to_numpy()
    source = saved(counts, tmp_path / "a.h5ad")

    def changes(source, stages):
        got = scpipe.run({"input": source, "stages": [*stages, MARKERS]}, backend=backend).read()
        return markers(got, "type 0").loc[counts.var_names, "logfoldchanges"]

    def ratio(first, second):
        return np.log2((first + 1e-9) / (second + 1e-9))

    plain = ratio(values[inside].mean(axis=0), values[~inside].mean(axis=0))
    assert_allclose(changes(source, LOG[:1]), plain, atol=1e-3)
    logs = np.log1p(values)
    undone = ratio(np.expm1(logs[inside].mean(axis=0)), np.expm1(logs[~inside].mean(axis=0)))
    base_2 = scpipe.run({"input": source, "stages": [LOG[0], {"log1p": {"base": 2}}]}).output
    assert_allclose(changes({"paths": base_2, "carry": ["obs", "var"]}, []), undone, atol=1e-3)
    unmarked = logged(counts, base=10)
    del unmarked.uns["log1p"]
    assert_allclose(changes(saved(unmarked, tmp_path / "b.h5ad"), []), undone, atol=1e-3)


@pytest.mark.parametrize(
    "stage", [LOG[0], QC, {"filter_cells": {"min_genes": 50}}, MARKERS], ids=str
)
def test_a_subset_is_not_the_whole_cell(scpipe, tmp_path, counts, stage):
    adata = with_counts_in("counts", counts)
    sc.pp.highly_variable_genes(adata, n_top_genes=100, subset=True)
    source = saved(adata, tmp_path / "a.h5ad")
    scpipe.refuses({"input": source, "stages": [stage]}, "subset", "input.subset: false")
    scpipe.run({"input": {"paths": source, "subset": False}, "stages": [stage]})


def test_a_subsets_cells_are_filtered_by_the_counts_in_raw(scpipe, tmp_path, counts, backend):
    adata = as_in_the_tutorial(counts)
    config = {"input": "a.h5ad", "stages": [{"filter_cells": {"min_genes": 150}}]}
    saved(adata, tmp_path / "a.h5ad")
    scpipe.refuses(config, "subset")
    adata.raw = counts
    saved(adata, tmp_path / "a.h5ad")
    kept = (dense(counts.X) > 0).sum(axis=1) >= 150
    assert 0 < kept.sum() < counts.n_obs
    got = scpipe.run(config, backend=backend).read()
    assert list(got.obs_names) == list(counts.obs_names[kept])


def test_other_counts_in_the_layer_are_not_lost(scpipe, tmp_path, counts):
    adata = counts.copy()
    adata.layers["counts"] = counts.X * 2
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "output": {"keep_counts": True}}
    got = scpipe.run(config | {"stages": LOG}).read()
    assert_array_equal(dense(got.layers["counts"]), dense(counts.X))
    assert_array_equal(dense(got.layers["input_counts"]), 2 * dense(counts.X))


@pytest.mark.parametrize("differs", [False, True])
def test_a_layer_is_dropped_only_if_every_count_repeats(scpipe, tmp_path, differs):
    adata = make_counts(2000, 300).to_anndata()
    layer = dense(adata.X).astype(np.int32)
    layer[1234, 7] += differs
    adata.layers["counts"] = layer
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "output": {"keep_counts": True}}
    got = scpipe.run(config | {"stages": LOG}, ranks=2).read()
    assert ("input_counts" in got.layers) == differs
    assert_array_equal(dense(got.layers["input_counts" if differs else "counts"]), layer)


@pytest.mark.parametrize("form", ["fpkm", "deep fpkm", "root", "normalised root", "one decimal"])
def test_other_transforms_dont_pass_for_fractional_counts(scpipe, tmp_path, counts, form):
    adata = counts.copy()
    values = dense(counts.X).astype(np.float64)
    shares = values / values.sum(axis=1, keepdims=True)
    lengths = np.random.default_rng(0).lognormal(7.5, 0.4, counts.n_vars)
    deep = np.random.default_rng(0).poisson(1e6 * np.maximum(shares, 1e-6))
    adata.X = {
        "fpkm": 1e9 * shares / lengths,
        "deep fpkm": 1e3 * deep / lengths,
        "root": np.sqrt(values),
        "normalised root": np.sqrt(1e4 * shares),
        "one decimal": np.round(800 * shares, 1),
    }[form].astype(np.float32)
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "stages": [SEURAT_V3]}
    scpipe.refuses(config, "normalised values", "input.values")


def test_antibodies_are_kept_apart_from_the_genes(scpipe, tmp_path, counts, backend):
    adata = counts.copy()
    is_antibody = np.arange(adata.n_vars) % 30 == 7
    adata.var["feature_types"] = np.where(is_antibody, "Antibody Capture", "Gene Expression")
    stages = [QC, {"filter_cells": {"min_counts": 700}}, *LOG]
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "stages": stages}
    result = scpipe.run(config, backend=backend, ranks=2)
    totals = dense(counts.X)[:, ~is_antibody].sum(axis=1)
    kept = counts[totals >= 700]
    again = scpipe.run({"input": result.output, "stages": ["pca"]}, backend=backend)
    for got in (result.read(), again.read()):
        assert_array_equal(got.obs["total_counts"], totals[totals >= 700])
        assert list(got.var_names) == list(counts.var_names[~is_antibody])
        assert_array_equal(dense(got.obsm["antibody_capture"]), dense(kept.X)[:, is_antibody])
        assert list(got.uns["antibody_capture"]["var"].index) == list(counts.var_names[is_antibody])


@pytest.mark.parametrize("target_sum", [1e4, 1e6, None, "never"])
def test_scales_are_compared_after_genes_were_dropped(scpipe, tmp_path, counts, target_sum):
    first, second = halves(counts)
    second = sc.pp.log1p(second, copy=True) if target_sum == "never" else logged(second, target_sum)
    parts = {"a": logged(first)[:, 10:], "b": second[:, 10:]}
    paths = [saved(part, tmp_path / f"{name}.h5ad") for name, part in parts.items()]
    result = scpipe.run({"input": paths, "stages": [MARKERS]}, status=0 if target_sum == 1e4 else 2)
    assert ("normalised" in result.log) == (target_sum != 1e4)


def test_genes_are_chosen_among_another_tools_corrected_ones(scpipe, tmp_path, counts):
    adata = logged(counts)
    adata.raw = adata
    adata = adata[:, :120].copy()
    adata.X = adata.X * 0.9
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "stages": [{"hvg": {"n_top_genes": 30}}]}
    got = scpipe.run(config).read()
    assert_array_equal(dense(got.X), dense(adata.X))
    assert got.var["highly_variable"].sum() == 30


def test_a_raw_with_numbered_genes(scpipe, tmp_path, counts):
    adata = as_in_the_tutorial(counts)
    config = {"input": saved(adata, tmp_path / "a.h5ad"), "stages": [MARKERS]}
    want = markers(scpipe.run(config).read(), "type 0")
    raw = adata.raw.to_adata()
    raw.var = raw.var[[]].rename_axis("features").reset_index().rename(index=str)
    adata.raw = raw
    saved(adata, tmp_path / "a.h5ad")
    assert markers(scpipe.run(config).read(), "type 0").equals(want)


def test_logged_fractions_in_the_layer_of_counts(scpipe, tmp_path, counts):
    adata = counts.copy()
    adata.X.data = np.log1p(adata.X.data * np.random.default_rng(0).uniform(0.6, 3, adata.X.nnz))
    adata.layers["counts"] = adata.X
    scpipe.refuses({"input": saved(adata, tmp_path / "a.h5ad"), "stages": LOG}, "logged")


def test_a_shard_without_antibodies_has_not_measured_them(scpipe, tmp_path, counts):
    adata = counts.copy()
    adata.var["feature_types"] = ["Antibody Capture"] * 5 + ["Gene Expression"] * 295
    first, second = halves(adata)
    paths = [saved(first, tmp_path / "a.h5ad"), saved(second[:, 5:], tmp_path / "b.h5ad")]
    result = scpipe.run({"input": paths})
    assert "b.h5ad has no obsm/antibody_capture" in result.warnings
    assert result.read().uns["antibody_capture"]["var"]["unmeasured"].all()


def test_raw_taken_out_of_an_output_has_all_its_genes(scpipe, tmp_path, counts):
    stages = [*LOG, {"hvg": {"n_top_genes": 50, "subset": True}}]
    config = {"input": saved(counts, tmp_path / "a.h5ad"), "output": {"keep_raw": True}}
    whole = scpipe.run(config | {"stages": stages}).read().raw.to_adata()
    got = scpipe.run({"input": saved(whole, tmp_path / "b.h5ad"), "stages": [MARKERS]}).read()
    assert len(got.uns["rank_genes_groups"]["names"]) == counts.n_vars


def test_a_raw_with_the_only_counts_is_not_replaced_in_silence(scpipe, tmp_path, counts):
    first = scpipe.run({"input": saved(with_counts_in("raw", counts), tmp_path / "a.h5ad")})
    again = scpipe.run({"input": first.output, "output": {"keep_raw": True}})
    assert "keep_raw takes the place" in again.warnings
