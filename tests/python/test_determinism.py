"""The output's bits don't depend on ranks, threads or memory limits."""

import re

import pytest
from support.counts import make_counts
from support.h5ad import assert_identical
from support.launch import NCCL_ON_ONE_GPU
from support.pipelines import NORMALIZE, PIPELINES, QC, hvg


def run_with(scpipe, config, backend, ranks=1, wrapper=(), **resources):
    config = config | {"resources": resources}
    return scpipe.run(config, backend=backend, ranks=ranks, wrapper=wrapper)


def test_ranks_and_threads(scpipe, pipeline, backend):
    alone = run_with(scpipe, pipeline, backend, threads=1)
    for ranks, threads in [(1, 2), (2, 2), (3, 1), (8, 1)]:
        other = run_with(scpipe, pipeline, backend, ranks, threads=threads)
        assert_identical(alone.output, other.output)
        assert ranks == 1 or re.search("backend: .*(MPI|NCCL)", other.log)


def test_ranks_that_reduce_with_nccl(scpipe, pipeline, cuda):
    alone = run_with(scpipe, pipeline, cuda)
    for ranks in (2, 3):
        other = run_with(scpipe, pipeline, cuda, ranks, NCCL_ON_ONE_GPU)
        assert re.search("backend: .*NCCL", other.log)
        assert_identical(alone.output, other.output)


def test_more_ranks_than_blocks(scpipe, tmp_path, backend):
    config = {
        "input": make_counts(100, 500).write(tmp_path / "small.h5ad"),
        "stages": PIPELINES["seurat_v3"],
    }
    alone = run_with(scpipe, config, backend)
    assert "blocks: 1 " in alone.log
    for wrapper in [(), NCCL_ON_ONE_GPU] if backend == "cuda" else [()]:
        assert_identical(alone.output, run_with(scpipe, config, backend, 3, wrapper).output)


def test_a_rank_that_loses_all_its_cells(scpipe, tmp_path, backend):
    counts = make_counts(800, 500)
    counts.obs["row"] = range(800)
    config = {
        "input": counts.write(tmp_path / "in.h5ad"),
        "stages": [{"filter_cells": {"where": ["row >= 500"]}}, *PIPELINES["workload"]],
    }
    assert_identical(*(run_with(scpipe, config, backend, ranks).output for ranks in (1, 3)))


@pytest.fixture(scope="module")
def larger_file(tmp_path_factory):
    return make_counts(12_000, 1000).write(tmp_path_factory.mktemp("larger") / "in.h5ad")


@pytest.mark.parametrize("name", ["workload", "seurat_v3_paper_by_batch"])
def test_the_least_memory_that_is_accepted(scpipe, larger_file, backend, name):
    config = {"input": larger_file, "stages": PIPELINES[name]}
    roomy = run_with(scpipe, config, backend)
    refusal = scpipe.refuses(config | {"resources": {"host_memory": "1MB"}}, backend=backend)
    least = re.search(r"at least (\d+MB)", refusal.log)[1]
    tight = run_with(scpipe, config, backend, host_memory=least)
    assert_identical(roomy.output, tight.output)


LATER_STAGES = [
    QC,
    {"scrublet": {"batch_key": "batch"}},
    *NORMALIZE,
    hvg(flavor="pearson_residuals", n_top_genes=200, subset=True),
    {"score_genes": {"gene_list": ["G1", "G2", "G3"]}},
    {"regress_out": {"keys": ["total_counts", "score"]}},
    "scale",
    {"pca": {"n_comps": 20}},
    {"harmony": {"key": "batch"}},
    {"neighbors": {"use_rep": "X_pca_harmony", "search": "approximate"}},
    {"leiden": {"n_iterations": 2}},
    {"umap": {"maxiter": 20}},
    {"rank_genes_groups": {"groupby": "leiden", "method": "wilcoxon", "key_added": "ranks"}},
    {"rank_genes_groups": {"groupby": "leiden", "method": "t-test"}},
    {"aggregate": {"by": "leiden", "func": ["sum", "var"], "path": "groups.h5ad"}},
]


def test_the_later_stages_in_the_least_gpu_memory(scpipe, larger_file, cuda):
    config = {"input": larger_file, "stages": LATER_STAGES}
    groups = scpipe.folder / "groups.h5ad"
    roomy = run_with(scpipe, config, cuda)
    roomy_groups = groups.rename(scpipe.folder / "roomy_groups.h5ad")
    for ranks, wrapper in [(1, ()), (2, NCCL_ON_ONE_GPU), (5, ())]:
        too_little = config | {"resources": {"gpu_memory": "1MB"}}
        refusal = scpipe.refuses(too_little, backend=cuda, ranks=ranks, wrapper=wrapper)
        least = re.search(r"at least (\d+MB)", refusal.log)[1]
        tight = run_with(scpipe, config, cuda, ranks, wrapper, gpu_memory=least)
        assert_identical(roomy.output, tight.output)
        assert_identical(roomy_groups, groups)
